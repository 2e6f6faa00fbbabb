package cli

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func helpOf(t *testing.T, command string) string {
	t.Helper()
	var out bytes.Buffer
	program := Program{Demo: &Demo{}}
	if code := program.Run(t.Context(), []string{command, "--help"}, genericiooptions.IOStreams{Out: &out, ErrOut: &out}); code != 0 {
		t.Fatalf("%s --help exits with %d:\n%s", command, code, &out)
	}
	return out.String()
}

func TestHelpListsEachFlagOnceAndTheEverydayOnesFirst(t *testing.T) {
	const few = 6
	for _, cmd := range (&app{Program: Program{Demo: &Demo{}}}).rootCommand().Commands() {
		own, everyday := flagNames(cmd.LocalNonPersistentFlags()), annotated(cmd, everydayAnnotation)
		if len(everyday) > few || len(everyday) == 0 && len(own) > 2*few {
			t.Errorf("%s starts with %d of its %d flags", cmd.Name(), len(everyday), len(own))
		}
		help := helpOf(t, cmd.Name())
		_, first, _ := strings.Cut(help, "\nEveryday flags:\n")
		first, _, _ = strings.Cut(first, "\n\n")
		for _, name := range slices.Concat(own, everyday) {
			flag := cmd.Flags().Lookup(name)
			if flag == nil {
				t.Fatalf("%s has no flag --%s", cmd.Name(), name)
			}
			line := "  " + spell(flag) + "\n"
			if strings.Count(help, "\n"+line) != 1 || strings.Contains(first, line) != slices.Contains(everyday, name) {
				t.Errorf("%s: --%s is missing, repeated or misplaced:\n%s", cmd.Name(), name, help)
			}
		}
	}
}

func TestFlagsThatDoNothingAreHiddenAndStillAccepted(t *testing.T) {
	for _, line := range []string{
		"inspect pod/a --all-namespaces", "snapshot out --namespace=shop", "preflight --recursive",
		"demo --context=prod", "explain --kubeconfig=file", "policy --color=never", "rbac --as=someone",
	} {
		args := strings.Fields(line)
		flag, _, _ := strings.Cut(args[len(args)-1], "=")
		if help := helpOf(t, args[0]); strings.Contains(help, " "+flag) {
			t.Errorf("%s shows %s:\n%s", args[0], flag, help)
		}
		if err := (Program{Demo: &Demo{}}).Parse(args); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}
