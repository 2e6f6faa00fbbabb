package stuck

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func newCase(v *state.View, w *Wait, e Error) *Case {
	return &Case{View: v, Wait: w, Error: e, values: map[string]string{}}
}

// lookUp returns what a name in braces stands for, or "".
func (c *Case) lookUp(name string) string {
	if value := c.values[name]; value != "" {
		return value
	}
	switch {
	case c.isNameless && name != "driver" && name != "namespace" && name != "image":
		return ""
	case name == "node":
		return c.Node
	case name == "driver":
		return c.Driver()
	case name == "pod" && c.Pod != nil:
		return c.Pod.Name
	case name == "namespace":
		return c.subject().Namespace
	case name == "pvc" && c.Claim != nil:
		return c.Claim.Name
	case name == "pv" && c.Claim != nil && c.Volume == nil:
		return c.Claim.Spec.VolumeName
	case name == "pv" && c.Volume != nil:
		return c.Volume.Name
	case name == "attachment" && c.Attachment != nil:
		return c.Attachment.Name
	case name == "container" && c.Container != nil:
		return c.Container.Name
	case name == "image" && c.Container != nil:
		return cmp.Or(c.Pod.Spec.Container(c.Container.Name), &state.Container{}).Image
	case strings.HasPrefix(name, "daemon"):
		return ofDaemon(c.Daemon(), name)
	}
	return ""
}

func ofDaemon(pod *state.Pod, name string) string {
	switch {
	case pod == nil:
		return ""
	case name == "daemonNamespace":
		return pod.Namespace
	case name == "daemonSet" && pod.ControlledBy("DaemonSet"):
		return pod.Controller().Name
	case name == "daemon":
		return pod.Name
	}
	return ""
}

// placeholder also takes the noun before it, so that "PVC {pvc}" can become "the PVC".
var placeholder = regexp.MustCompile(`(?:\b(?:[Tt]he )?(PVC|PV|[Pp]od|[Nn]ode|CSI driver|[Dd]river|[Cc]ontainer|[Ii]mage|DaemonSet|VolumeAttachment|[Nn]amespace) )?\{(\w+)\}`)

// unknownAs stands in a sentence for what is not known.
var unknownAs = map[string]string{
	"pod": "the pod", "namespace": "the namespace", "node": "the node", "pvc": "the PVC", "pv": "the PV", "attachment": "the VolumeAttachment",
	"driver": "the driver", "container": "the container", "image": "the image",
	"daemon": "the plugin's pod", "daemonNamespace": "the plugin's namespace", "daemonSet": "the plugin's DaemonSet",
}

// fill puts the case's names into a sentence of ours.
func (c *Case) fill(sentence string) string {
	return placeholder.ReplaceAllStringFunc(sentence, func(match string) string {
		name := placeholder.FindStringSubmatch(match)[2]
		if value := c.lookUp(name); value != "" {
			return strings.TrimSuffix(match, "{"+name+"}") + value
		}
		return cmp.Or(unknownAs[name], match)
	})
}

var nameInBraces = regexp.MustCompile(`\{(\w+)\}`)

// command fills in a command line. It is false if some name is not known.
func (c *Case) command(settings check.Settings, line string) (check.Advice, bool) {
	words, complete := strings.Fields(line), line != ""
	for i, word := range words {
		words[i] = nameInBraces.ReplaceAllStringFunc(word, func(match string) string {
			value := c.lookUp(strings.Trim(match, "{}"))
			// What an error quotes must not become a flag.
			complete = complete && value != "" && !strings.HasPrefix(value, "-")
			return value
		})
	}
	switch {
	case !complete:
		return check.Advice{}, false
	case words[0] == "kubectl":
		return settings.Kubectl(words[1:]...), true
	}
	return check.Command(words...), true
}

func (c *Case) advice(settings check.Settings, steps []Step) []check.Advice {
	var advice []check.Advice
	for _, step := range steps {
		sentence := c.fill(step.Say)
		command, ok := c.command(settings, step.Run)
		if lead, leadsOn := strings.CutSuffix(sentence, ":"); leadsOn && !ok {
			sentence = lead + "."
		}
		if sentence != "" {
			advice = append(advice, check.Say(strings.ToUpper(sentence[:1])+sentence[1:]))
		}
		if ok {
			advice = append(advice, command)
		}
	}
	return platform.Fit(c.View, c.Node, advice)
}
