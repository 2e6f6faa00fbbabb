//go:build linux

// Command meshstandin stands in for Linkerd on real test nodes: its chained CNI
// plugin, which writes real redirects; its validator; its proxy; and an application.
package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

func main() {
	switch {
	case os.Getenv("CNI_COMMAND") != "":
		plugin()
	case os.Args[1] == "validator":
		validate(os.Args[3])
	case os.Args[1] == "proxy":
		proxy()
	default:
		log.Fatal(http.ListenAndServe(":8080", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

const rules = `*nat
-A OUTPUT -m owner --uid-owner 2102 -j RETURN
-A OUTPUT -o lo -j RETURN
-A OUTPUT -p tcp -j REDIRECT --to-port 4140
-A PREROUTING -p tcp --dport 4190:4191 -j RETURN
-A PREROUTING -p tcp -j REDIRECT --to-port 4143
COMMIT
`

func plugin() {
	var config struct {
		Kubeconfig string
		PrevResult json.RawMessage
	}
	if os.Getenv("CNI_COMMAND") != "ADD" || json.NewDecoder(os.Stdin).Decode(&config) != nil {
		return
	}
	args := map[string]string{}
	for pair := range strings.SplitSeq(os.Getenv("CNI_ARGS"), ";") {
		key, value, _ := strings.Cut(pair, "=")
		args[key] = value
	}
	containers := must(exec.Command("kubectl", "--kubeconfig", config.Kubeconfig, "--cache-dir=/run/kubectl", "get", "pod", args["K8S_POD_NAME"],
		"--namespace", args["K8S_POD_NAMESPACE"], "--output", "jsonpath={.spec.containers[*].name}").Output())
	if strings.Contains(string(containers), "linkerd-proxy") {
		restore := exec.Command("nsenter", "--net="+os.Getenv("CNI_NETNS"), "iptables-restore")
		restore.Stdin, restore.Stderr = strings.NewReader(rules), os.Stderr
		must(restore.Output())
	}
	fmt.Printf("%s", config.PrevResult)
}

// validate dials a target, and passes if its own listener answers with the token.
func validate(target string) {
	token := rand.Text() + "\n"
	listener := must(net.Listen("tcp4", ":4140"))
	go func() {
		connection := must(listener.Accept())
		must(io.WriteString(connection, token))
		_ = connection.Close()
	}()
	if connection, err := net.DialTimeout("tcp", target, 3*time.Second); err == nil {
		if reply, _ := io.ReadAll(connection); string(reply) == token {
			fmt.Println("Validated")
			return
		}
	}
	fmt.Println("Unable to connect to validator")
	os.Exit(95)
}
