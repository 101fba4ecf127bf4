package shard

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash/fnv"
	"strconv"
	"strings"

	"ejd/pkg/job"
	"ejd/pkg/registry"
)

// FormatVersion is the version of the layout below, and of what its nodes hold.
const FormatVersion = 1

// The top of the registry's tree.
const (
	FormatPath    = "/format"    // a Format
	ClockPath     = "/clock"     // heartbeats set it, to learn the registry's time
	ReshardPath   = "/reshard"   // a Reshard, until the leader has carried it out
	AgentsPath    = "/agents"    // an Agent for each name
	LivePath      = "/live"      // an ephemeral Live for each session
	ElectionPath  = "/election"  // ephemeral and sequential; the lowest leads
	ManifestsPath = "/manifests" // pages of Offers, named by their content
	JobsPath      = "/jobs"      // a Job for each name, with its Records below it
	AssignPath    = "/assign"    // pages of each agent's Assignment
	LocksPath     = "/locks"     // a Lock for each name
	AlertsPath    = "/alerts"    // what has been said of each agent
)

// MaxAgents is the most agents that may be online in one namespace.
const MaxAgents = 500

// alertPart names the node, below a job's, that holds what has been said of it.
const alertPart = "alert"

// AgentPath is the path of an agent's lasting node.
func AgentPath(name string) string { return AgentsPath + "/" + registry.Escape(name) }

// SessionPath is the path of the node that exists as long as an agent's session.
func SessionPath(name, session string) string { return LivePath + "/" + sessionPart(name, session) }

func sessionPart(name, session string) string { return registry.Escape(name) + "~" + session }

// AgentIn gives the agent that a child of LivePath, ElectionPath or AssignPath is named after.
func AgentIn(part string) string {
	name, _, _ := strings.Cut(part, "~")
	return registry.Unescape(name)
}

// JobPath is the path of a job's node.
func JobPath(name string) string { return JobsPath + "/" + registry.Escape(name) }

// RecordPath is the path of one of a job's records.
func RecordPath(job string, key Key) string { return JobPath(job) + "/" + string(key) }

// JobAlertPath is the path of the node that holds what has been said of a job.
func JobAlertPath(job string) string { return JobPath(job) + "/" + alertPart }

func lockPath(name string) string { return LocksPath + "/" + registry.Escape(name) }

func pagePath(hash string) string { return ManifestsPath + "/" + hash }

// Key names one of a job's records: a shard's index, GateKey, or a HostKey.
type Key string

// GateKey names the record that opens and closes the runs of a job that moves in step.
const GateKey Key = "run"

// IndexKey names a shard's record.
func IndexKey(index int) Key { return Key(strconv.Itoa(index)) }

// HostKey names an agent's own record of a job that runs on every host.
func HostKey(agent string) Key { return Key("@" + registry.Escape(agent)) }

// Index is the shard's index: 0 for a HostKey, and -1 for what is no shard.
func (k Key) Index() int {
	if k.Host() != "" {
		return 0
	}
	index, err := strconv.Atoi(string(k))
	if err != nil {
		return -1
	}
	return index
}

// Host is the agent's name in a HostKey, and empty in any other.
func (k Key) Host() string {
	if name, ok := strings.CutPrefix(string(k), "@"); ok {
		return registry.Unescape(name)
	}
	return ""
}

// Content is what a node of the registry, or the state folder's copy of one, can hold.
type Content interface {
	Format | Agent | Live | Job | Record | Outcome | Assignment | Lock | Reshard | page | remembered | job.Spec
}

// Encode gives a node's bytes.
func Encode[T Content](v *T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types hold only strings, integers and their containers
	}
	return data
}

// Decode reads a node's bytes. It gives nil for a node that is damaged.
func Decode[T Content](data []byte) *T {
	v := new(T)
	if json.Unmarshal(data, v) != nil {
		return nil
	}
	if checked, ok := any(v).(interface{ sound() bool }); ok && !checked.sound() {
		return nil
	}
	return v
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}

// spread is a hash that every agent and every release computes alike.
func spread(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	sum := h.Sum64()
	return sum ^ sum>>29
}
