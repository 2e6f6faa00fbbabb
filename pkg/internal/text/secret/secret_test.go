package secret

import "testing"

func TestFromProse(t *testing.T) {
	for text, want := range map[string]string{
		`dial "postgres://app:p@ss/w?rd@db:5432/shop?sslpassword=x": refused`: `dial "postgres://db:5432/shop": refused`,
		`Get "http://10.0.0.1:80/ready?token=abc#x": EOF`:                     `Get "http://10.0.0.1:80/ready": EOF`,
		`parse "https://bob:it's mine@api": no`:                               `parse "https://api": no`,
		`open app:hunter2@tcp(db:3306)/shop, bob:hunter2@db/x`:                `open tcp(db:3306)/shop, bob:xxx@db/x`,
		`Mounting arguments: -t cifs -o user=a%hunter2,vers=3 //a/b`:          `Mounting arguments: -t cifs -o xxx //a/b`,
		`username=a,password=hunter;2,vers=3`:                                 `username=a,password=xxx,vers=3`,
		`{"token": "a b", \"secretKey\":\"a b\"} password: 'a b'`:             `{"token": xxx, \"secretKey\":xxx} password: xxx`,
		`Authorization: Bearer abc Authorization: Basic abc`:                  `Authorization: Bearer xxx Authorization: Basic xxx`,
		`format --access-key abc --password abc SECRET_KEY=abc`:               `format --access-key xxx --password xxx SECRET_KEY=xxx`,
		`pull safety.test/app:1@sha256:abc or app:1@sha256:abc: is it there?`: `pull safety.test/app:1@sha256:abc or app:1@sha256:abc: is it there?`,
		`secret "db" not found: Unauthorized: no`:                             `secret "db" not found: Unauthorized: no`,
	} {
		if got := FromProse(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestFromAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://bob:it's a@b@api:6443/x?token=a": "https://api:6443/x", "bob:a@api:6443/?token=a": "api:6443/", "https://api": "https://api",
	} {
		if got := FromAddress(address); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFieldsStayAlikeAndUnlike(t *testing.T) {
	const given = `{"a":"redis://:one@db/1","b":"//bob:two@files/x","c":"bob:one@registry/app:1@sha256:a","d":"https://blob/d?sv=1\u0026sig=a",` +
		`"e":"kubernetes.io/csi/driver^bob:two@files/x",` +
		`"kept":["app:1@sha256:a","//files/x#sub#pv","pool/image@snap","10.0.0.1@tcp:/fs"]}`
	const want = `{"a":"redis://xxx1@db/1","b":"//bob:xxx2@files/x","c":"bob:xxx3@registry/app:1@sha256:a","d":"https://blob/d?xxx4",` +
		`"e":"kubernetes.io/csi/driver^bob:xxx2@files/x",` +
		`"kept":["app:1@sha256:a","//files/x#sub#pv","pool/image@snap","10.0.0.1@tcp:/fs"]}`
	placeholders := Placeholders{}
	for range 2 {
		if got := string(placeholders.InJSON([]byte(given))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAnErrorKeepsANameThatOnlyLooksLikeALogin(t *testing.T) {
	const message = `the kubeconfig has no context "oidc:alice@prod"`
	if got := FromURLs(message); got != message {
		t.Error(got)
	}
}

func TestAnErrorLosesALoginBeforeAHostAndPort(t *testing.T) {
	if got := FromURLs(`host must be a URL: "bob:hunter2@api:6443/x"`); got != `host must be a URL: "api:6443/x"` {
		t.Error(got)
	}
}
