package job

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"ejd/pkg/suggest"
	"ejd/pkg/yamlfile"
)

// maxErrors is where the reading of one file stops.
const maxErrors = 100

// maxSeparators bounds the nodes of one document; see crowdedDocument.
const maxSeparators = 200000

const defaultRetryDelay = 10 * time.Second

// Defaults is what job files take from the agent's configuration.
type Defaults struct {
	Timezone  string   // empty: UTC
	Notifiers []string // the names that notify may use; nil: any
}

// Blank returns a job with every default, and no name or command.
func Blank(timezone string) *Job {
	return &Job{
		Spec:  Spec{Shape: Shape{Shards: 1}, Timezone: timezone, Strategy: Balanced, Misfire: MisfireOnce, RetryDelay: defaultRetryDelay},
		Shell: "/bin/sh", KillGrace: 10 * time.Second, MaxOutput: 10 << 20,
	}
}

// A parser reads one file, and gathers its errors.
type parser struct {
	file     string
	defaults Defaults
	errs     []*Error
	size     int                // of the documents so far, with aliases expanded
	anchored map[*yaml.Node]int // the expanded size of each node that has an anchor
}

// Parse reads a job file. It returns the jobs that are sound, and the faults of
// the rest. What depends on other jobs is left to CheckTogether.
func Parse(file string, data []byte, d Defaults) ([]*Job, []*Error) {
	p := &parser{file: file, defaults: d}
	jobs := p.documents(data)
	return jobs, SortErrors(p.errs)
}

func (p *parser) documents(data []byte) []*Job {
	start := &yaml.Node{Line: 1, Column: 1}
	if len(data) > MaxFileSize {
		p.fail(start, "the file is larger than the limit of %d MiB; split it", MaxFileSize>>20)
		return nil
	}
	text, err := yamlfile.Text(data)
	if err != nil {
		p.fail(start, "%v; save the file as UTF-8", err)
		return nil
	}
	if line, found := crowdedDocument(text); found {
		p.fail(&yaml.Node{Line: line, Column: 1}, "the job has more than the limit of %d commas, colons and list items; move its data to a file that the command reads", maxSeparators)
		return nil
	}
	var jobs []*Job
	for root, err := range yamlfile.Documents(text) {
		if err != nil {
			p.fail(&yaml.Node{Line: err.Line, Column: err.Column}, "%s", err.Message)
			break
		}
		if p.size += p.measure(root); p.size > MaxFileSize {
			p.fail(root, "with its aliases expanded, the file is larger than the limit of %d MiB; split it", MaxFileSize>>20)
			return nil
		}
		if j := p.job(root); j != nil {
			jobs = append(jobs, j)
		}
		if len(jobs) > MaxJobs {
			p.fail(root, "the file has more than the limit of %d jobs; use several namespaces", MaxJobs)
			return nil
		}
		if len(p.errs) > maxErrors {
			break
		}
	}
	return jobs
}

// crowdedDocument returns the first line of a document with too many separators.
// The library has no such limit, and 8 MiB of "a,a,a" would cost it 800 MiB.
func crowdedDocument(text []byte) (line int, found bool) {
	line = 1
	for document := range bytes.SplitSeq(text, []byte("\n---")) {
		count := func(s string) int { return bytes.Count(document, []byte(s)) }
		if count(",")+count(":")+count("- ") > maxSeparators {
			return line, true
		}
		line += count("\n") + 1
	}
	return 0, false
}

// measure returns a node's size with aliases expanded, or else more than the
// limit, without expanding them. Every later walk of the node is bounded by it.
func (p *parser) measure(n *yaml.Node) int {
	const tooLarge = MaxFileSize + 1
	if n.Kind == yaml.AliasNode {
		return cmp.Or(p.anchored[n.Alias], tooLarge) // not yet measured: it contains itself
	}
	size := len(n.Value) + 1
	for _, child := range n.Content {
		size = min(size+p.measure(child), tooLarge)
	}
	if n.Anchor != "" {
		if p.anchored == nil {
			p.anchored = map[*yaml.Node]int{}
		}
		p.anchored[n] = size
	}
	return size
}

func (p *parser) fail(at *yaml.Node, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if len(p.errs) == maxErrors {
		message = "too many errors; mend those above to see the rest"
	}
	if len(p.errs) <= maxErrors {
		p.errs = append(p.errs, &Error{File: p.file, Line: at.Line, Column: at.Column, Message: message})
	}
}

// job reads one document. It returns nil for one that is faulty or holds no job.
func (p *parser) job(root *yaml.Node) *Job {
	if root.Kind != yaml.MappingNode && strings.Contains(root.Value, ":\u00a0") {
		p.fail(root, yamlfile.NoBreakSpace)
		return nil
	}
	if root.Kind != yaml.MappingNode {
		p.fail(root, `a job is lines of "key: value", such as "command: ./run", with a space after the colon; separate several jobs with ---`)
		return nil
	}
	j := Blank(cmp.Or(p.defaults.Timezone, "UTC"))
	j.Source = Source{File: p.file, Line: root.Line}
	before := len(p.errs)
	given := map[string]value{}
	for _, v := range p.value("the job", root).pairs() {
		// An x- key is a place to define anchors.
		if strings.HasPrefix(v.name, "x-") {
			continue
		}
		given[v.name] = v
		// A parameter is the text that was typed, even if that is null.
		if !v.absent() || v.name == "parameter" || !isKey(v.name) {
			readKey(j, v)
		}
	}
	if len(given) == 0 {
		return nil
	}
	if j.Name == "" && given["name"].absent() {
		j.Name = strings.TrimSuffix(filepath.Base(p.file), filepath.Ext(p.file))
		if err := CheckName(j.Name); err != nil {
			p.fail(root, "the job is named after its file, but %v; add a name key, or rename the file", err)
		}
	}
	if j.Command == nil && j.HTTP == nil && len(p.errs) == before {
		p.fail(root, "the job has nothing to run; add command, or http")
	}
	checkSchedule(j, given["schedule"])
	checkCombinations(j, given)
	if len(p.errs) > before {
		return nil
	}
	derive(j)
	return j
}

// derive fills in what follows from the keys.
func derive(j *Job) {
	spec, shape := &j.Spec, &j.Spec.Shape
	if spec.Retries == 0 {
		spec.RetryDelay = 0
	}
	if len(j.ShardParams) > 0 {
		shape.Params = digest(nil, j.ShardParams)
	}
	spec.Continue = spec.Continue || shape.EveryHost
	shape.Before, shape.After = j.Before != nil, j.After != nil
	shape.InStep = shape.Before || shape.After || spec.Lock != "" || len(spec.Needs) > 0 || spec.MaxParallel > 0
}

// unknown refuses a key. One that is not a plain word may be part of a command.
func (v value) unknown(known []string) {
	if CheckName(v.name) != nil {
		v.p.fail(v.key, "unknown key; put a space after a key's colon, and quotes around a value that holds a colon or a comma")
		return
	}
	meant := v.name
	if other := synonym(v.name); slices.Contains(known, other) {
		meant = other
	}
	hint := suggest.Hint(meant, known)
	if hint == "" {
		hint = "; the keys are " + strings.Join(known, ", ")
	}
	v.p.fail(v.key, "unknown key %q%s", v.name, hint)
}

// synonym returns the key for what other schedulers call word.
func synonym(word string) string {
	return map[string]string{
		"cron": "schedule", "crontab": "schedule", "every": "schedule", "interval": "schedule", "tz": "timezone", "zone": "timezone",
		"cmd": "command", "run": "command", "script": "command", "exec": "command", "args": "command",
		"cwd": "dir", "workdir": "dir", "working_dir": "dir", "directory": "dir", "labels": "hosts", "tags": "hosts",
		"depends_on": "needs", "requires": "needs", "enabled": "disabled", "retry": "retries", "concurrency": "max_parallel",
	}[word]
}
