// Package projections folds a workspace's events into read models in Pebble:
// the roster, the nodes, the invocations and what hangs on them.
//
// The one fold has two faces. [State] is the writer's. It runs ahead of the
// log, so that the next group of commands can be decided while the last is
// being committed. [Store] is the readers'. It takes a group's [Changes] only
// after the group is in the log.
//
// Invariant: a Store with checkpoint N is exactly the fold of events 1 to N.
//  1. Rows and checkpoint are written in one batch, so a crash keeps both or neither.
//  2. The fold sees only the event and earlier rows: no clock, network or randomness.
//  3. A row is never changed in place, so it can be read while the fold goes on.
//  4. Only live rows stay in memory. History is on disk, so memory and start
//     time do not grow with it.
//
// The Store keeps the latest changes in memory, where a read by id finds them.
// They go to Pebble about once a second, and before any list is read. The log
// supplies what a crash takes.
//
// [Store.Rewind] gives the Store as it was at an earlier event.
package projections
