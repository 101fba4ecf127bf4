// Package job turns job files into Job values, with errors that point at a line.
package job

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"time"
)

// Strategy names a way to spread a job's shards over agents.
type Strategy string

// The strategies.
const (
	Balanced   Strategy = "balanced"
	Average    Strategy = "average"
	Odevity    Strategy = "odevity"
	RoundRobin Strategy = "round_robin"
)

// Misfire says what becomes of slots that passed during an overrun or downtime.
type Misfire string

// The misfire rules.
const (
	MisfireOnce Misfire = "once"
	MisfireAll  Misfire = "all"
	MisfireSkip Misfire = "skip"
)

// MaxShards is the most shards that one job may have.
const MaxShards = 10000

// MaxJobs is the most jobs that one namespace may have.
const MaxJobs = 20000

// MaxFileSize is the most bytes that a job file may have, with its aliases expanded.
const MaxFileSize = 8 << 20

// MaxTotalShards is the most shards that one namespace may have.
const MaxTotalShards = 200000

// Job is one job as this host's files define it, with every default filled in.
// It is never changed once loaded, and survives a round trip through JSON.
type Job struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Spec        Spec   `json:"spec"`

	Command      *Command          `json:"command,omitempty"` // nil when HTTP is set
	HTTP         *HTTP             `json:"http,omitempty"`
	Before       *Command          `json:"before,omitempty"`
	After        *Command          `json:"after,omitempty"`
	Parameter    string            `json:"parameter,omitempty"`
	ShardParams  []string          `json:"shard_params,omitempty"` // empty, or one for each shard
	Env          map[string]string `json:"env,omitempty"`
	EnvFile      string            `json:"env_file,omitempty"` // if relative, to the job file's folder
	Dir          string            `json:"dir,omitempty"`      // if relative, to the user's home
	User         string            `json:"user,omitempty"`     // empty: the agent's default_user
	Shell        string            `json:"shell,omitempty"`
	Stdin        string            `json:"stdin,omitempty"`
	Timeout      time.Duration     `json:"timeout,omitempty"`
	KillGrace    time.Duration     `json:"kill_grace,omitempty"`
	KillLeftover bool              `json:"kill_leftover,omitempty"` // background: kill
	Limits       Limits            `json:"limits,omitzero"`
	MaxOutput    int64             `json:"max_output,omitempty"`
	Stream       bool              `json:"stream,omitempty"`
	JSONArgument bool              `json:"json_argument,omitempty"`
	// Notify is nil when the job names no notifiers, and empty when it is silenced.
	Notify []string `json:"notify"`

	Source Source `json:"source,omitzero"`
}

// Digest returns a short digest of everything but Source. Without the key it
// cannot confirm a guess at a command or a password.
func (j *Job) Digest(key []byte) string {
	meaning := *j
	meaning.Source = Source{}
	return digest(key, &meaning)
}

// Same reports whether two jobs differ in nothing but their Source.
func (j *Job) Same(other *Job) bool {
	if j == other {
		return true
	}
	moved := *j
	moved.Source = other.Source
	return reflect.DeepEqual(&moved, other)
}

func digest[T *Job | []string](key []byte, value T) string {
	mac := hmac.New(sha256.New, key)
	_ = json.NewEncoder(mac).Encode(value) // neither these types nor a hash can fail
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// Source is where a job is defined. It is no part of the job's meaning.
type Source struct {
	File    string    `json:"file"`
	Line    int       `json:"line"`
	Changed time.Time `json:"changed"` // the file's last change
	// NeedsLine and NeedsColumn place the errors that only other files reveal.
	NeedsLine   int `json:"needs_line,omitempty"`
	NeedsColumn int `json:"needs_column,omitempty"`
}

// Spec is a job's scheduling part: all that agents must agree on. It goes to
// the registry, so it holds no command, variable or parameter.
type Spec struct {
	Shape           Shape             `json:"shape"`
	Schedule        string            `json:"schedule,omitempty"`
	Timezone        string            `json:"timezone"`
	Strategy        Strategy          `json:"strategy"`
	Hosts           map[string]string `json:"hosts,omitempty"`
	Misfire         Misfire           `json:"misfire"`
	MisfireDeadline time.Duration     `json:"misfire_deadline,omitempty"`
	Failover        bool              `json:"failover,omitempty"`
	Continue        bool              `json:"continue,omitempty"` // on_disconnect: continue
	Retries         int               `json:"retries,omitempty"`
	RetryDelay      time.Duration     `json:"retry_delay,omitempty"` // zero unless Retries is set
	Jitter          time.Duration     `json:"jitter,omitempty"`
	MaxParallel     int               `json:"max_parallel,omitempty"`
	Lock            string            `json:"lock,omitempty"`
	Needs           []string          `json:"needs,omitempty"`
	Disabled        bool              `json:"disabled,omitempty"`
}

// Shape is the part of a Spec that cannot change in the middle of a run.
type Shape struct {
	Shards    int    `json:"shards"` // 1 with EveryHost
	EveryHost bool   `json:"every_host,omitempty"`
	Params    string `json:"params,omitempty"` // a digest of Job.ShardParams
	Before    bool   `json:"before,omitempty"`
	After     bool   `json:"after,omitempty"`
	// InStep is set for a job with before, after, lock, needs or max_parallel,
	// and for one that another job needs.
	InStep bool `json:"in_step,omitempty"`
}

// Command is text for the job's shell, or else a program and its arguments.
type Command struct {
	Script string   `json:"script,omitempty"`
	Argv   []string `json:"argv,omitempty"`
}

// HTTP is a request that a job makes in place of a command.
type HTTP struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
}

// Limits caps what one attempt's process tree may use. Zero is no cap.
type Limits struct {
	Memory int64   `json:"memory,omitempty"`
	CPU    float64 `json:"cpu,omitempty"`
}
