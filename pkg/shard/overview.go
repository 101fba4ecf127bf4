package shard

// Overview is the cluster as the registry describes it, without the records.
// It shares its parts with the cache that it came from: never change them.
type Overview struct {
	Leader  string
	Members []*Member // by name; none that is forgotten
	Jobs    []JobView // by name; retired ones too
}

// Member is an agent that the cluster knows.
type Member struct {
	Name string
	Node *Agent
	Live *Live // nil while it is offline
}

// JobView is all that is known of a job but its records.
type JobView struct {
	Name      string
	Node      *Job // nil until the leader has made it, or while it is damaged
	Offerings []Offering
	// Owners is each shard's assigned agent, or "". For a job that runs on every
	// host it lists the agents that do.
	Owners []string
}

// Offering is an offer and some of the agents, online or not, that make it.
// Several Offerings of one job may hold equal offers.
type Offering struct {
	*Offer
	By []*Member
}

// Holding is what an agent knows of a record that it owns or has a claim on.
type Holding struct {
	Job    string  `json:"job"`
	Key    Key     `json:"key"`
	Record *Record `json:"record"` // nil until it has been read
	Owned  bool    `json:"owned,omitempty"`
	// Running says that a process tree for Record.Claim lives on this agent.
	Running bool `json:"running,omitempty"`
	Paused  bool `json:"paused,omitempty"`
	// Ended is an ending that the record does not show yet.
	Ended *Outcome `json:"ended,omitempty"`
	// Why says what keeps the shard from running, or its run from ending.
	Why string `json:"why,omitempty"`
}
