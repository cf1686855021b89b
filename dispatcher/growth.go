package dispatcher

// A command with a Grows method adds to what a workspace stores, so it is refused while the disk is full, as is
// every sheddable command. All other commands end, revoke or acknowledge something, and may use the disk's
// reserve.

// Grows marks new work.
func (RegisterIdentity) Grows() {}

// Grows marks new work.
func (UpdateAgent) Grows() {}

// Grows marks new work.
func (SetMembership) Grows() {}

// Grows marks new work.
func (RegisterAction) Grows() {}

// Grows marks new work.
func (IssueEnrolment) Grows() {}

// Grows marks new work.
func (IssueObserver) Grows() {}

// Grows marks new work.
func (CreateConsumer) Grows() {}

// Grows marks new work.
func (CreateWebhook) Grows() {}
