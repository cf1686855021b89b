package machine_test

import "github.com/muster/muster/internal/wire"

// showActivity prints what each agent on the roster is shown to be doing.
func (s *stage) showActivity() {
	roster, err := s.store.Roster("")
	s.must(err)
	for _, a := range roster.Items {
		s.say("%s %s open_prompts=%d", a.Name, fields(wire.JSON(a.Activity)), a.OpenPrompts)
	}
}

// showQuestions prints the questions that an agent, by id, or the workspace key may answer.
func (s *stage) showQuestions(callerID string) {
	questions, err := s.store.Questions(callerID)
	s.must(err)
	s.say("%d waiting", len(questions.Items))
	for _, q := range questions.Items {
		s.say("%s %s %s %q unreachable=%t", q.ID, q.AgentName, q.Kind, q.Text, q.Unreachable)
	}
}
