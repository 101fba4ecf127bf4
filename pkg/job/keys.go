package job

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"ejd/pkg/schedule"
	"ejd/pkg/suggest"
	"ejd/pkg/yamlfile"
)

const (
	everyHost  = "every_host"
	maxLabels  = 32
	maxNames   = 100 // in needs or notify
	maxRetries = 10000
	maxItems   = 10000 // in a command's list
	minMemory  = 1 << 20
)

// keys lists a job's keys.
func keys() []string {
	return []string{
		"name", "description", "schedule", "timezone", "needs", "command", "http", "shards", "parameter", "strategy", "hosts",
		"env", "env_file", "dir", "user", "shell", "stdin", "timeout", "kill_grace", "background", "retries", "retry_delay",
		"failover", "on_disconnect", "misfire", "misfire_deadline", "jitter", "max_parallel", "lock", "limits", "max_output",
		"before", "after", "stream", "json_argument", "notify", "disabled",
	}
}

func isKey(name string) bool { return slices.Contains(keys(), name) }

func readKey(j *Job, v value) {
	switch spec := &j.Spec; v.name {
	case "name":
		j.Name = v.identifier()
	case "description":
		j.Description = strings.TrimSpace(v.text())
	case "schedule":
		spec.Schedule = strings.Join(strings.Fields(v.text()), " ")
	case "timezone":
		if name, ok := v.scalar(); ok {
			_, err := schedule.Zone(name)
			v.check(err)
			spec.Timezone = name
		}
	case "needs":
		spec.Needs = v.names(value.identifier)
		j.Source.NeedsLine, j.Source.NeedsColumn = v.key.Line, v.key.Column
	case "command":
		j.Command = v.command()
	case "http":
		j.HTTP = v.http()
	case "shards":
		readShards(j, v)
	case "parameter":
		j.Parameter = v.argument()
	case "strategy":
		spec.Strategy = Strategy(v.choice(string(Balanced), string(Average), string(Odevity), string(RoundRobin)))
	case "hosts":
		if spec.Hosts = v.table(checkLabel, value.label); len(spec.Hosts) > maxLabels {
			v.fail("a job may name %d labels at the most", maxLabels)
		}
	case "env":
		j.Env = v.table(checkVariable, value.argument)
	case "env_file":
		if j.EnvFile = v.argument(); strings.HasPrefix(j.EnvFile, "~/") {
			v.fail("~ is not expanded here; write the whole path, or one from the job file's folder")
		}
	case "dir":
		j.Dir = v.folder()
	case "user":
		j.User = v.argument()
	case "shell":
		if j.Shell = v.argument(); j.Shell == "" || strings.Contains(j.Shell, " -") {
			v.fail("expected one program, such as /bin/bash; set its options in the command, as in set -e")
		}
	case "stdin":
		j.Stdin = v.text()
	case "timeout":
		j.Timeout = v.duration()
	case "kill_grace":
		j.KillGrace = v.duration()
	case "background":
		j.KillLeftover = v.choice("wait", "kill") == "kill"
	case "retries":
		spec.Retries = v.integer(0, maxRetries)
	case "retry_delay":
		spec.RetryDelay = v.duration()
	case "failover":
		spec.Failover = v.boolean()
	case "on_disconnect":
		spec.Continue = v.choice("pause", "continue") == "continue"
	case "misfire":
		spec.Misfire = Misfire(v.choice(string(MisfireOnce), string(MisfireAll), string(MisfireSkip)))
	case "misfire_deadline":
		spec.MisfireDeadline = v.duration()
	case "jitter":
		spec.Jitter = v.duration()
	case "max_parallel":
		spec.MaxParallel = v.integer(1, MaxShards)
	case "lock":
		spec.Lock = v.identifier()
	case "limits":
		j.Limits = v.limits()
	case "max_output":
		j.MaxOutput = v.size()
	case "before":
		j.Before = v.command()
	case "after":
		j.After = v.command()
	case "stream":
		j.Stream = v.boolean()
	case "json_argument":
		j.JSONArgument = v.boolean()
	case "notify":
		j.Notify = append([]string{}, v.names(value.notifier)...)
	case "disabled":
		spec.Disabled = v.boolean()
	default:
		v.unknown(keys())
	}
}

func (v value) command() *Command {
	if v.node.Kind == yaml.ScalarNode {
		script := v.argument()
		if strings.TrimSpace(script) == "" && yamlfile.Misread(v.node) == "" {
			v.fail("empty; write what to run")
		}
		return &Command{Script: script}
	}
	before := len(v.p.errs)
	c := &Command{}
	for _, item := range v.items(maxItems) {
		c.Argv = append(c.Argv, item.argument())
	}
	if len(v.p.errs) == before && (len(c.Argv) == 0 || c.Argv[0] == "") {
		v.fail("the list names no program; write one such as [ls, -l]")
	}
	return c
}

func readShards(j *Job, v value) {
	shape := &j.Spec.Shape
	if v.node.Kind == yaml.SequenceNode && len(v.node.Content) > 0 {
		for _, item := range v.items(MaxShards) {
			j.ShardParams = append(j.ShardParams, item.argument())
		}
		shape.Shards = len(j.ShardParams)
		return
	}
	n, err := strconv.Atoi(v.node.Value)
	switch {
	case v.node.Value == everyHost:
		shape.EveryHost = v.text() == everyHost
	case err == nil && n >= 1 && n <= MaxShards:
		shape.Shards = v.integer(1, MaxShards)
	default:
		v.fail("expected a count from 1 to %d, a list with one parameter for each shard, or %s%s",
			MaxShards, everyHost, suggest.Hint(v.node.Value, []string{everyHost}))
	}
}

// names reads a list as a set, so that its order is no difference between hosts.
func (v value) names(read func(value) string) []string {
	if strings.Contains(v.node.Value, ",") {
		v.fail("put several names in brackets, as in [a, b]")
		return nil
	}
	var names []string
	for _, item := range v.items(maxNames) {
		names = append(names, read(item))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (v value) notifier() string {
	name, ok := v.scalar()
	known := v.p.defaults.Notifiers
	switch {
	case !ok || known == nil || slices.Contains(known, name):
	case CheckName(name) != nil: // it may be a URL with a password
		v.fail("expected the name of one of the notifiers in the agent's configuration")
	default:
		v.fail("%q is not among the notifiers in the agent's configuration%s", name, suggest.Hint(name, known))
	}
	return name
}

func (v value) folder() string {
	dir := v.argument()
	if dir == "~" {
		return ""
	}
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		return strings.TrimLeft(rest, "/") // a relative dir already counts from the home
	}
	return dir
}

func (v value) label() string {
	text, ok := v.scalar()
	if ok && text != "" {
		v.check(checkLabel(text))
	}
	return text
}

func checkLabel(text string) error {
	if text == "" || len(text) > maxName || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("a label is one line of 1 to %d bytes", maxName)
	}
	return nil
}

func checkVariable(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsAny(name, "= ") || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("a variable's name is one word with no =; write NAME: value")
	}
	return nil
}

func (v value) limits() Limits {
	var limits Limits
	for _, entry := range v.fields([]string{"memory", "cpu"}) {
		switch before := len(v.p.errs); entry.name {
		case "memory":
			if limits.Memory = entry.size(); limits.Memory < minMemory && len(v.p.errs) == before {
				entry.fail("no program runs in less than 1MiB; give a unit, as in 512MiB")
			}
		case "cpu":
			text, ok := entry.scalar()
			cores, err := strconv.ParseFloat(text, 64)
			if inRange := cores >= 0.01 && cores <= 4096; ok && (err != nil || !inRange) {
				entry.fail("expected a number of cores from 0.01 to 4096, such as 0.5 or 2")
			}
			limits.CPU = cores
		}
	}
	return limits
}

func (v value) http() *HTTP {
	before := len(v.p.errs)
	h := &HTTP{Method: http.MethodPost}
	for _, entry := range v.fields([]string{"url", "method", "headers", "body"}) {
		switch entry.name {
		case "url":
			h.URL = entry.text()
			// The error of url.Parse would quote it.
			if u, err := url.Parse(h.URL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
				entry.fail("expected an address such as https://example.org/run")
			}
		case "method":
			if h.Method = strings.ToUpper(entry.text()); checkToken(h.Method) != nil {
				entry.fail("expected a method such as GET or POST")
			}
		case "headers":
			h.Headers = entry.table(checkToken, value.header)
		case "body":
			h.Body = entry.text()
		}
	}
	if h.URL == "" && len(v.p.errs) == before {
		v.fail("there is no url; add one")
	}
	return h
}

func checkToken(name string) error {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) {
		return errors.New("a header's name is one word, such as Content-Type")
	}
	return nil
}

func (v value) header() string {
	text := strings.TrimSpace(v.text())
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		v.fail("a header's value is one line")
	}
	return text
}
