// Package shard makes every decision: what the registry's nodes hold, who leads,
// which agent gets which shard, and each shard record's next step.
//
// It has no I/O, clock or goroutine. A [Machine] is told what happened and what
// time it is, and answers with what to read, write, start and save. The daemon
// connects one to the world; the simulation connects several to a model of it.
package shard
