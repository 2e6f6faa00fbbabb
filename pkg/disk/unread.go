package disk

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// behindClaims stands in for the volumes that may not be read, as by a user with
// rights in one namespace. A bound claim still tells its volume's name and access modes.
var behindClaims = state.Derive(func(v *state.View) []*Disk {
	if read, _ := v.Ask(state.Need{Verb: state.List, Kind: state.Volumes.Kind}); !read.Denied() {
		return nil
	}
	var disks []*Disk
	for _, claim := range state.Claims.All(v) {
		name := claim.Spec.VolumeName
		if name == "" {
			continue
		}
		source := &Source{Name: name, Type: "the driver of volume " + name, Modes: claim.Spec.AccessModes, Unread: true}
		for _, pod := range v.PodsUsing(claim.Namespace, claim.Name) {
			for i := range pod.Spec.Volumes {
				if volume := &pod.Spec.Volumes[i]; pod.ClaimName(volume) == claim.Name {
					source.Uses = append(source.Uses, Use{Pod: pod, Volume: volume, Claim: claim, Source: source})
				}
			}
		}
		disks = append(disks, &Disk{Sources: []*Source{source}})
	}
	return disks
})
