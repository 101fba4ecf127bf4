// Package launch turns one attempt of a job into the command that the warden
// starts: its arguments, variables, user and folder.
package launch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/job"
)

// RequestSubcommand is the hidden subcommand of ejd that calls Send.
const RequestSubcommand = "request"

// Options is what the agent contributes to every command.
type Options struct {
	Agent       string
	DefaultUser string   // empty: the agent's own
	Environ     []string // the agent's; only PATH, LANG, LC_* and TZ are passed on
	Self        string   // the path of ejd, for http jobs
	MaxPause    time.Duration
}

// Attempt is one start of a shard, or of a run's before or after.
type Attempt struct {
	Job          *job.Job
	Step         string // "", "before" or "after"
	Shard, Total int
	Slot         time.Time
	RunID        string
	Number       int
	Cause        string
	Token        int64
	Param        *string       // a trigger's, in place of the job's
	Results      []ShardResult // for after
	// Continue and Failover are the cluster's terms, which hold should this host's file differ.
	Continue, Failover bool
}

// ShardResult is how one shard ended, as after reads it in EJD_RESULTS.
type ShardResult struct {
	Index    int    `json:"index"`
	Result   string `json:"result"`
	ExitCode *int   `json:"exit_code"`
	Output   string `json:"output"`
}

// Builder makes commands. It is safe for concurrent use.
type Builder struct {
	options   Options
	inherited map[string]string
	uid       uint32
	now       func() time.Time

	accounts recent[string, *identity]
	envFiles recent[envFileKey, map[string]string]
}

// New returns a Builder for the agent that is this process.
func New(o Options) *Builder {
	return &Builder{
		options:   o,
		inherited: inherit(o.Environ),
		uid:       uint32(os.Geteuid()), //nolint:gosec // a uid has 32 bits
		now:       time.Now,
	}
}

// Command returns all of the attempt's command but its ID, Tag and NotBefore.
// An error quotes no argument and no variable's value.
func (b *Builder) Command(a Attempt) (exec.Command, error) {
	j := a.Job
	who, fromFile, err := b.lookUp(j)
	if err != nil {
		return exec.Command{}, err
	}
	context, err := b.context(a)
	if err != nil {
		return exec.Command{}, err
	}
	c := exec.Command{
		Env:          b.environment(who, fromFile, j.Env, context),
		Dir:          within(who.startDir, j.Dir),
		Stdin:        j.Stdin,
		Timeout:      j.Timeout,
		KillGrace:    j.KillGrace,
		KillLeftover: j.KillLeftover,
		Unpausable:   a.Continue,
		Memory:       j.Limits.Memory,
		CPU:          j.Limits.CPU,
		MaxOutput:    j.MaxOutput,
	}
	if who.ids.UID != b.uid {
		c.User = &who.ids
	}
	// Only a failover job has an heir that may be waiting for its locks.
	if a.Failover && !a.Continue {
		c.MaxPause = b.options.MaxPause
	}

	switch {
	case a.Step == "before":
		c.Argv, err = arguments(j, j.Before)
	case a.Step == "after":
		if c.Results, err = json.Marshal(a.sortedResults()); err == nil {
			c.Argv, err = arguments(j, j.After)
		}
	case j.HTTP != nil:
		c.Argv = []string{b.options.Self, RequestSubcommand}
		c.Stdin, err = encodeRequest(a, context)
	case j.JSONArgument:
		c.Argv, err = argumentsWithJSON(a)
	default:
		c.Argv, err = arguments(j, j.Command)
	}
	if err != nil {
		return exec.Command{}, err
	}
	return c, nil
}

// lookUp finds the job's user and reads its env_file, or remembers them.
func (b *Builder) lookUp(j *job.Job) (*identity, map[string]string, error) {
	who, err := b.account(cmp.Or(j.User, b.options.DefaultUser))
	if err != nil || j.EnvFile == "" {
		return who, nil, err
	}
	variables, err := b.envFile(within(filepath.Dir(j.Source.File), j.EnvFile), who)
	if err != nil {
		return nil, nil, fmt.Errorf("env_file: %w", err)
	}
	return who, variables, nil
}

func arguments(j *job.Job, c *job.Command) ([]string, error) {
	switch {
	case c == nil:
		return nil, errors.New("this host's job file has no command for this step; make the file the same on every host")
	case len(c.Argv) > 0:
		return slices.Clone(c.Argv), nil
	default:
		return []string{cmp.Or(j.Shell, "/bin/sh"), "-c", c.Script}, nil
	}
}

// within resolves a path that may be relative, or empty, against base.
func within(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

func (a Attempt) parameter() string {
	if a.Param != nil {
		return *a.Param
	}
	return a.Job.Parameter
}

func (a Attempt) shardParameter() string {
	if a.Step != "" || a.Shard < 0 || a.Shard >= len(a.Job.ShardParams) {
		return ""
	}
	return a.Job.ShardParams[a.Shard]
}

// sortedResults is never nil, so that EJD_RESULTS always holds an array.
func (a Attempt) sortedResults() []ShardResult {
	results := append([]ShardResult{}, a.Results...)
	slices.SortFunc(results, func(x, y ShardResult) int { return cmp.Compare(x.Index, y.Index) })
	return results
}
