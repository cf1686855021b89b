package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) whyCommand() *cobra.Command {
	var opts client.WhyOptions
	cmd := &cobra.Command{
		Use:   "why NAME|ID",
		Short: "Tell what became of an agent, an invocation, a node, a job or a workflow",
		Example: `  muster why fixer
  muster why inv_01KD8Z5J4M7Q2X9B3T6VWYHN0C
  muster why mac-mini --kind node`,
		Args:              needs("NAME|ID"),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			story, err := c.Why(cmd.Context(), args[0], &opts)
			if err != nil {
				return err
			}
			return a.show(story, func() { a.printStory(story) })
		}),
	}
	choiceVar(cmd, &opts.Kind, "kind", "what the name is of, where several things share it", api.StoryAgent, api.StoryInvocation, api.StoryNode, api.StoryJob, api.StoryWorkflow)
	a.addAt(cmd)
	return cmd
}

func (a *app) printStory(story api.Story) {
	a.out.Linef("%s  %s", story.Name, term.Faint(story.Kind+" "+story.ID))
	a.out.Linef("")
	for _, step := range story.Steps {
		a.out.Linef("  %s  %s", term.Faint(step.Time.Local().Format(time.DateTime)), step.Text)
	}
	if story.Incomplete {
		a.out.Linef("  %s", term.Warn("Steps may be missing: the log was trimmed, the story is long, or this token may not see them."))
	}
	if story.LogTail != "" {
		a.out.Linef("\nIts log ends:")
		a.out.Quote("  | ", story.LogTail)
	}
	if len(story.Launches) > 0 {
		a.out.Linef("\nOther spawns of this name:")
	}
	for _, l := range story.Launches {
		a.out.Linef("  %s  %s  %s", term.Faint(l.CreatedAt.Local().Format(time.DateTime)), cmp.Or(l.AgentID, l.InvocationID), withDetail(string(l.Status), l.NodeName))
	}
	tense := "Now: "
	if a.at != nil {
		tense = "Then:"
	}
	a.out.Linef("\n%s %s", tense, story.State)
	if story.Next != "" {
		a.out.Linef("Next: %s", story.Next)
	}
}

func init() { register(groupWatch, (*app).whyCommand) }
