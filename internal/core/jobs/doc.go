// Package jobs decides on jobs and workflows: the requests that submit, cancel and
// retry them, and the task that sees each job through.
//
// A job is a row above agents. Each attempt is an ordinary spawn, started through
// package dispatcher, and its end is an ordinary exit. The [Scheduler] only reads
// what became of that spawn, and says what the job does next.
//
// Invariants:
//  1. A job has at most one attempt that is not cleared, and starts another only
//     once that one is: by proof that its process is gone, or by a waiver in the log.
//  2. An attempt starts only after the job's needs have ended as it asked, after
//     its approval, and while fewer than its limit of its group hold a place.
//  3. Nothing starts once a cancel is requested, and the job then ends only when
//     its attempt is cleared.
//  4. A job ends once for its submission, and once more for each retry.
//
// Package verify checks all four on any log, and the simulator checks them against real processes.
//
// The package is pure: see package decide.
package jobs
