package notify

import "time"

// Event is what a message is about.
type Event string

// The events.
const (
	// RunFailed: a run failed for good, timed out or was lost. Message.Result says which.
	RunFailed Event = "run_failed"
	// SlotsMissed: Message.Missed slots never started, the last of them ScheduledAt.
	SlotsMissed Event = "slots_missed"
	// Overrun: a run is still going when the job's next slot is due.
	Overrun Event = "overrun"
	// Unrunnable: no agent can run the job.
	Unrunnable Event = "job_unrunnable"
	// AgentVanished: the session of Message.Agent ended without its leaving.
	AgentVanished Event = "agent_vanished"
	// AgentRestarted: Message.Agent is running again after a crash that nobody told of.
	AgentRestarted Event = "agent_restarted"
	// AgentDisconnected: Message.Agent lost ZooKeeper.
	AgentDisconnected Event = "agent_disconnected"
	// Recovered: the job or, with no job, the agent is well again.
	Recovered Event = "recovered"
	// Test: somebody ran `ejd notify test`.
	Test Event = "test"
)

// Message is one piece of news. Its JSON is what a webhook and a command
// receive. Fields that do not apply to the event stay zero.
type Message struct {
	// ID is the same on every attempt to deliver. Send and Deliver fill it when empty.
	ID    string `json:"id"`
	Event Event  `json:"event"`
	// Time is when it happened. Send and Deliver fill it when zero.
	Time time.Time `json:"time"`
	// Sender is the agent that tells. Send fills it when empty.
	Sender string `json:"sender"`
	// Agent is the one that the event is about.
	Agent       string    `json:"agent,omitempty"`
	Job         string    `json:"job,omitempty"`
	RunID       string    `json:"run_id,omitempty"`
	ScheduledAt time.Time `json:"scheduled_at,omitzero"` // in the job's zone
	Result      string    `json:"result,omitempty"`      // failed, timeout or lost
	Total       int       `json:"total,omitempty"`       // the run's shard count
	// Shards are those that the event concerns. Only the first hundred are sent.
	Shards []Shard `json:"shards,omitempty"`
	// MoreShards counts those that Shards leaves out.
	MoreShards int    `json:"more_shards,omitempty"`
	Missed     int64  `json:"missed,omitempty"`
	Reason     string `json:"reason,omitempty"`
	// Output is the end of what the first of Shards printed, as it was
	// printed. Only its last lines are sent.
	Output string `json:"output,omitempty"`
	// Command shows the rest, such as "ejd logs backup --run 7 --shard 3".
	Command string `json:"command,omitempty"`
	// HeldBack counts the messages like this one that were not sent since the last that was.
	HeldBack int `json:"held_back,omitempty"`
}

// Shard is how one shard or step of a run fared.
type Shard struct {
	Index    int    `json:"index"`          // -1 for a step
	Step     string `json:"step,omitempty"` // "before" or "after"
	Agent    string `json:"agent"`
	Result   string `json:"result,omitempty"` // empty while it runs
	ExitCode *int   `json:"exit_code"`
	Reason   string `json:"reason,omitempty"`
}
