// Package dispatcher decides on requests: whether to admit them, whether they
// repeat an earlier one, and which node gets them.
//
// Each request is a [decide.Command]. Its constructor checks all that can be
// checked without the workspace's state, on the caller's goroutine. Its Decide
// runs in the workspace loop and makes every remaining check before it emits
// anything, so a refusal changes nothing and there is never a rollback.
//
// The package is pure: see package decide. It is a part of the server, and its
// commands can be run only there. Programs use package client.
package dispatcher
