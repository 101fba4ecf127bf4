package job

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"ejd/pkg/units"
)

// Marshal writes j as a job file, with no key at its default. The zone is
// written unless Spec.Timezone is empty, since its default is each agent's own.
func Marshal(j *Job) ([]byte, error) {
	spec, usual := &j.Spec, Blank("")
	m := newMapping()
	m.text("name", j.Name, "")
	m.text("description", j.Description, "")
	if spec.Schedule != "" {
		m.add("schedule", &yaml.Node{Kind: yaml.ScalarNode, Value: spec.Schedule, Style: yaml.DoubleQuotedStyle})
	}
	m.text("timezone", spec.Timezone, "")
	m.list("needs", spec.Needs)
	m.command("command", j.Command)
	if h := j.HTTP; h != nil {
		request := newMapping()
		request.text("url", h.URL, "")
		request.text("method", h.Method, http.MethodPost)
		request.table("headers", h.Headers)
		request.text("body", h.Body, "")
		m.add("http", request.node)
	}
	m.list("shards", j.ShardParams)
	m.word("shards", everyHost, spec.Shape.EveryHost)
	m.word("shards", strconv.Itoa(spec.Shape.Shards), spec.Shape.Shards != 1 && !spec.Shape.EveryHost && len(j.ShardParams) == 0)
	m.text("parameter", j.Parameter, "")
	m.text("strategy", string(spec.Strategy), string(usual.Spec.Strategy))
	m.table("hosts", spec.Hosts)
	m.table("env", j.Env)
	m.text("env_file", j.EnvFile, "")
	m.text("dir", j.Dir, "")
	m.text("user", j.User, "")
	m.text("shell", j.Shell, usual.Shell)
	m.text("stdin", j.Stdin, "")
	m.duration("timeout", j.Timeout, 0)
	m.duration("kill_grace", j.KillGrace, usual.KillGrace)
	m.word("background", "kill", j.KillLeftover)
	if spec.Retries != 0 {
		m.word("retries", strconv.Itoa(spec.Retries), true)
		m.duration("retry_delay", spec.RetryDelay, defaultRetryDelay)
	}
	m.word("failover", "true", spec.Failover)
	m.word("on_disconnect", "continue", spec.Continue && !spec.Shape.EveryHost)
	m.text("misfire", string(spec.Misfire), string(usual.Spec.Misfire))
	m.duration("misfire_deadline", spec.MisfireDeadline, 0)
	m.duration("jitter", spec.Jitter, 0)
	m.word("max_parallel", strconv.Itoa(spec.MaxParallel), spec.MaxParallel != 0)
	m.text("lock", spec.Lock, "")
	if j.Limits != (Limits{}) {
		limits := newMapping()
		limits.word("memory", units.FormatSize(j.Limits.Memory), j.Limits.Memory != 0)
		limits.word("cpu", strconv.FormatFloat(j.Limits.CPU, 'f', -1, 64), j.Limits.CPU != 0)
		m.add("limits", limits.node)
	}
	m.word("max_output", units.FormatSize(j.MaxOutput), j.MaxOutput != usual.MaxOutput)
	m.command("before", j.Before)
	m.command("after", j.After)
	m.word("stream", "true", j.Stream)
	m.word("json_argument", "true", j.JSONArgument)
	if j.Notify != nil {
		m.add("notify", listNode(j.Notify))
	}
	m.word("disabled", "true", spec.Disabled)

	if !isUTF8(m.node) {
		return nil, fmt.Errorf("the job %q holds bytes that are not UTF-8, which YAML cannot; convert them, or move them to a script", j.Name)
	}
	return yaml.Dump(m.node, yaml.WithLineWidth(-1))
}

// A mapping is a YAML map that is being written. Its methods leave out a key
// that has nothing to say.
type mapping struct{ node *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) add(key string, value *yaml.Node) {
	m.node.Content = append(m.node.Content, textNode(key), value)
}

func (m mapping) word(key, word string, wanted bool) {
	if wanted {
		m.add(key, &yaml.Node{Kind: yaml.ScalarNode, Value: word})
	}
}

func (m mapping) text(key, text, usual string) {
	if text != "" && text != usual {
		m.add(key, textNode(text))
	}
}

func (m mapping) duration(key string, d, usual time.Duration) {
	m.word(key, units.FormatDuration(d), d != usual)
}

func (m mapping) list(key string, items []string) {
	if len(items) > 0 {
		m.add(key, listNode(items))
	}
}

func (m mapping) command(key string, c *Command) {
	if c != nil {
		m.text(key, c.Script, "")
		m.list(key, c.Argv)
	}
}

func (m mapping) table(key string, table map[string]string) {
	if len(table) == 0 {
		return
	}
	entries := newMapping()
	for _, name := range slices.Sorted(maps.Keys(table)) {
		entries.add(name, textNode(table[name]))
	}
	m.add(key, entries.node)
}

func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// The library writes these in forms that it does not read back the same.
	if text == "<<" || strings.Contains(text, "\n") && strings.TrimLeft(text, " \t\n") != text || strings.ContainsAny(text, "\u0085\u2028\u2029") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func listNode(items []string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		list.Content = append(list.Content, textNode(item))
	}
	return list
}

func isUTF8(n *yaml.Node) bool {
	return utf8.ValidString(n.Value) && !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !isUTF8(child) })
}
