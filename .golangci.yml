version: "2"
run:
  build-tags: [nodes, bench, install]
linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, gocognit, gocritic, misspell, nilerr, revive, unconvert, usestdlibvars]
  settings:
    gocognit:
      min-complexity: 35
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*os.File).Close, (io.Closer).Close, (net.Conn).Close, (*net/http.Server).Close, os.Remove]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^api\.NewWriter$
          msg: only pkg/repair may hold a client that can write
    depguard:
      rules:
        pkg-knows-no-plugin:
          files: ["**/pkg/**"]
          deny:
            - pkg: github.com/kubectl-safety/kubectl-safety/plugins
              desc: data flows from pkg to plugins, never back
        plugins-are-pure-and-apart:
          list-mode: lax
          files: ["**/plugins/**", "!$test", "!**/plugins/all/**", "!**/ruletest/**"]
          allow: [github.com/kubectl-safety/kubectl-safety/plugins/internal]
          deny:
            - pkg: github.com/kubectl-safety/kubectl-safety/plugins
              desc: share code through plugins/internal
            - pkg: github.com/kubectl-safety/kubectl-safety/pkg/source
              desc: rules state needs; they do not read
            - pkg: github.com/kubectl-safety/kubectl-safety/pkg/repair
              desc: rules propose; they do not write
            - pkg: k8s.io/client-go
              desc: rules hold no client
            - pkg: net/http
              desc: rules hold no client
        the-oracle-knows-no-product:
          list-mode: lax
          files: ["**/e2e/safety/**", "**/pkg/testcluster/**"]
          allow: [github.com/kubectl-safety/kubectl-safety/pkg/testcluster]
          deny:
            - pkg: github.com/kubectl-safety/kubectl-safety
              desc: what judges a repair must not share the product's mistakes
        cobra-stays-in-cli:
          files: ["!**/pkg/cli/**"]
          deny:
            - pkg: github.com/spf13/cobra
              desc: only pkg/cli knows the command line
        test-support-stays-in-tests:
          files: ["!$test", "!**/testcluster/**", "!**/ruletest/**"]
          deny:
            - pkg: github.com/kubectl-safety/kubectl-safety/pkg/testcluster
              desc: it must not reach the binary
  exclusions:
    rules:
      - path: ^pkg/(repair|internal/api)/
        linters: [forbidigo]
formatters:
  enable: [gofmt]
