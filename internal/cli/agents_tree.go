package cli

import "github.com/muster/muster/api"

// maxTreeIndent bounds the width of a tree, in levels. Deeper agents are drawn at this level.
const maxTreeIndent = 24

// asTree puts each agent after the one that spawned it, and draws the branches into
// the names. An agent whose parent is not in the list is a root.
func asTree(agents []api.Agent) (tree []api.Agent) {
	listed, children := map[string]bool{}, map[string][]api.Agent{}
	for _, g := range agents {
		listed[g.ID] = true
	}
	for _, g := range agents {
		parent := when(listed[g.ParentID], g.ParentID)
		children[parent] = append(children[parent], g)
	}
	var draw func(parent, indent string, depth int)
	draw = func(parent, indent string, depth int) {
		for i, g := range children[parent] {
			branch, below := "├─ ", "│  "
			if parent == "" {
				branch, below = "", ""
			} else if i == len(children[parent])-1 {
				branch, below = "└─ ", "   "
			}
			g.Name = indent + branch + g.Name + when(g.Owned, " (owned)")
			tree = append(tree, g)
			draw(g.ID, indent+when(depth < maxTreeIndent, below), depth+1)
		}
	}
	draw("", "", 0)
	return tree
}
