package check

import (
	"regexp"
	"slices"
	"strings"
)

// Safety is the advice to run one of our own commands on what was scanned. It adds
// those of the user's flags that the command takes, unless args has them already.
func (s Settings) Safety(args ...string) Advice {
	return Command(slices.Concat([]string{"kubectl", "safety"}, args, s.missingFlags(args))...)
}

// Live is for a command that must see the cluster as it will be then, and not as a dump shows it.
func (s Settings) Live() Settings {
	s.Dump = nil
	return s
}

// mention is how a sentence names one of our commands.
var mention = regexp.MustCompile("`kubectl safety ([^`]+)`")

// Mentions returns the arguments of each of our commands that a sentence names in backticks.
func Mentions(sentence string) [][]string {
	var commands [][]string
	for _, match := range mention.FindAllStringSubmatch(sentence, -1) {
		commands = append(commands, strings.Fields(match[1]))
	}
	return commands
}

// WithFlags does for each command that a sentence names in backticks what Safety does.
func (s Settings) WithFlags(sentence string) string {
	// A scan may have thousands of findings, and most users give none of these flags.
	if len(s.Connection)+len(s.Dump)+len(s.Evidence)+len(s.Kubelets) == 0 {
		return sentence
	}
	return mention.ReplaceAllStringFunc(sentence, func(command string) string {
		flags := s.missingFlags(Mentions(command)[0])
		if len(flags) == 0 {
			return command
		}
		return strings.TrimSuffix(command, "`") + " " + string(Shell(flags...)) + "`"
	})
}

func (s Settings) missingFlags(args []string) []string {
	return slices.DeleteFunc(s.flagsFor(args), func(flag string) bool { return slices.Contains(args, flag) })
}

// flagsFor returns a new slice of the flags that point a command at what was scanned.
func (s Settings) flagsFor(args []string) []string {
	if len(args) == 0 || hasFlag(args, "--help", "--offline") {
		return nil
	}
	// These are refused together with --from.
	if hasFlag(args, "--probe-apiserver", "--wait", "--yes", "--plan") {
		s = s.Live()
	}
	switch args[0] {
	case "scan", "inspect", "preflight":
		return slices.Concat(s.Dump, s.Evidence, s.Connection, s.Kubelets)
	case "repair":
		return s.flagsForRepair(args)
	case "snapshot":
		return slices.Concat(s.Evidence, s.Connection, s.Kubelets)
	case "watch":
		return slices.Concat(s.Connection, s.Kubelets)
	case "collect", "probe", "undo":
		return slices.Clone(s.Connection)
	}
	return nil
}

func (s Settings) flagsForRepair(args []string) []string {
	switch {
	case hasFlag(args, "--local"):
		return slices.Clone(s.Connection) // It reads the node itself.
	case len(s.Dump) > 0:
		// Without --from it would write to whichever cluster is current, which the files may not be of.
		return slices.Concat(s.Dump, s.Evidence, s.Connection, []string{"--dry-run"})
	}
	return slices.Concat(s.Evidence, s.Connection, s.Kubelets)
}

func hasFlag(args []string, flags ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(flags, name)
	})
}
