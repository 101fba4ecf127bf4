package shard

import "time"

const (
	maxFailovers = 3
	// StreamDry is the exit code by which a stream says that nothing is left to fetch.
	StreamDry     = 75
	maxRetryDelay = 7 * 24 * time.Hour
)

// Streaming gives the result, but ok for a stream that has only run dry.
func (r Result) Streaming(stream bool, exitCode *int) Result {
	if stream && r == Failed && exitCode != nil && *exitCode == StreamDry {
		return OK
	}
	return r
}

// outcome is what an ending means under the claim's terms.
func (c *Claim) outcome(e Ending) *Outcome {
	o := &Outcome{
		Run: c.Run, Step: c.Step, Number: c.Number, Cause: c.Cause, Agent: c.Agent, Token: c.Token,
		Result: e.Result, ExitCode: e.ExitCode, Started: e.Started, Ended: e.Ended,
	}
	if c.Gathered {
		o.Output = e.Output
	}
	switch e.Result {
	case OK:
		o.Again = c.Stream
	case Failed, TimedOut:
		o.Result = e.Result.Streaming(c.Stream, e.ExitCode)
		o.Again = o.Result != OK && c.Failures < c.Retries
	case Lost:
		o.Again = c.Failover && c.Failovers < maxFailovers
	case Stopped, Missed:
	}
	return o
}

// sequel is the attempt that follows an outcome by itself, or nil.
func (c *Claim) sequel(o *Outcome) *Attempt {
	if !o.Again {
		return nil
	}
	next := c.Attempt
	next.Number, next.Due, next.Delay, next.Streamed = c.Number+1, 0, 0, o.Result == OK
	switch o.Result {
	case OK:
		next.Failures, next.Failovers = 0, 0
	case Lost:
		next.Cause = ByFailover
		next.Failovers++
	default:
		delay := c.RetryDelay
		for range c.Failures {
			delay = min(2*delay, max(delay, maxRetryDelay.Milliseconds()))
		}
		next.Cause, next.Due, next.Delay = ByRetry, o.Ended+Time(delay), Time(delay)
		next.Failures++
	}
	return &next
}

func (c *Claim) is(other *Claim) bool {
	return c != nil && c.Token == other.Token && c.Life == other.Life
}
