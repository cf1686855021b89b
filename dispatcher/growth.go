package dispatcher

// A command with the method Grows adds to what a workspace holds, and can wait
// until a full disk has room again. So can every sheddable one. All others end,
// revoke or acknowledge something, and may use the disk's reserve.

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
