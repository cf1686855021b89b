package verify

import "github.com/muster/muster/events"

// checkWitness checks that a node which confirms an end that nobody saw is in a position
// to know: it is the installation that launched the process, or sees the same process table.
func (c *Checker) checkWitness(agentID string, launcher events.Witness, n *node) {
	speaker := n.profile.Witness
	if launcher.Folder == "" || speaker.Folder == "" {
		return // a node of an earlier release, or a broker
	}
	sameInstallation := launcher.MachineID == speaker.MachineID && launcher.Folder == speaker.Folder
	if !sameInstallation && (launcher.Table == "" || launcher.Table != speaker.Table) {
		c.violation(ReleaseProof, "agent %s is confirmed gone by an installation that neither launched it nor sees its processes", agentID)
	}
}
