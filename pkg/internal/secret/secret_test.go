package secret

import (
	"testing"
)

func TestFromProse(t *testing.T) {
	for text, want := range map[string]string{
		`dial "postgres://app:p@ss/w?rd@db:5432/shop?sslpassword=x": refused`: `dial "postgres://db:5432/shop": refused`,
		`Get "http://10.0.0.1:80/ready?token=abc#x": EOF`:                     `Get "http://10.0.0.1:80/ready": EOF`,
		`open app:hunter2@tcp(db:3306)/shop`:                                  `open tcp(db:3306)/shop`,
		`mount -o username=a,password=hunter2,vers=3`:                         `mount -o username=a,password=xxx,vers=3`,
		`{"token": "abc"} Authorization: Bearer abc`:                          `{"token": "xxx"} Authorization: Bearer xxx`,
		`pull safety.test/app:1@sha256:abc: is it there?`:                     `pull safety.test/app:1@sha256:abc: is it there?`,
	} {
		if got := FromProse(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
