package importer

import (
	"cmp"
	"io"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"ejd/pkg/job"
)

const blanks = " \t"

// maxCronVariables bounds the output, in which every job repeats them.
const maxCronVariables = 64 << 10

// crontab is the state that cron carries from one line to the next.
type crontab struct {
	*collector
	env     map[string]string
	envSize int
	comment []string // the last paragraph of the comments just above
	ended   bool     // that paragraph is over: more text begins another
}

// Crontab reads a crontab as Debian's cron does, with cronie's CRON_TZ and RANDOM_DELAY.
func Crontab(file string, r io.Reader, o Options) (Result, error) {
	text, err := readText(file, r)
	if err != nil {
		return Result{}, err
	}
	c := newCollector(o)
	tab := crontab{collector: c, env: map[string]string{"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}}
	at := Place{File: file}
	for line := range strings.SplitSeq(text, "\n") {
		at.Line++
		line = strings.Trim(line, blanks)
		if strings.HasPrefix(line, "#") {
			tab.readComment(line)
			continue
		}
		if !utf8.ValidString(line) {
			c.leaveOut(at, "the line is not UTF-8; convert the file with iconv")
		} else if name, value, ok := cutAssignment(line); ok {
			tab.assign(at, name, value)
		} else if line != "" {
			tab.readEntry(at, line)
		}
		tab.comment = nil
		if err := c.checkCount(file); err != nil {
			return Result{}, err
		}
	}
	return c.result(), nil
}

func (t *crontab) readComment(line string) {
	text := strings.ToValidUTF8(strings.Trim(line, "#"+blanks), "\ufffd")
	switch {
	case !strings.ContainsFunc(text, unicode.IsLetter):
		t.ended = true
	case describesNothing(text):
		t.comment = nil
	default:
		if t.ended {
			t.comment, t.ended = nil, false
		}
		t.comment = append(t.comment, strings.Trim(text, "-=*"+blanks))
	}
}

// describesNothing spots an entry that is commented out, and the headers that crontab(1) writes.
func describesNothing(comment string) bool {
	fields := strings.Fields(strings.ToLower(comment))
	_, _, assignment := cutAssignment(comment)
	return assignment || strings.HasPrefix(comment, "@") || strings.HasPrefix(comment, "(Cron version") ||
		len(fields) >= 5 && (fields[2] == "dom" || strings.Trim(fields[0]+fields[1]+fields[2], "0123456789*/,-") == "")
}

// cutAssignment reads `name = value`, where either side may be in quotes.
func cutAssignment(line string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(line, "=")
	name = unquote(strings.TrimRight(name, blanks))
	if !ok || name == "" || strings.ContainsAny(name, blanks) {
		return "", "", false
	}
	return name, unquote(strings.TrimLeft(value, blanks)), true
}

func unquote(text string) string {
	if len(text) >= 2 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	return text
}

func (t *crontab) assign(at Place, name, value string) {
	size := t.envSize + len(name) + len(value)
	if old, ok := t.env[name]; ok {
		size -= len(name) + len(old)
	}
	switch {
	case name == "LOGNAME":
		return // cron does not let a crontab change it
	case size > maxCronVariables:
		t.leaveOut(at, "the variables come to more than 64 KiB; move them to a file, and name it in each job's env_file")
		return
	case name == "MAILTO" && value != "":
		t.note(at, "MAILTO is not followed: output goes to `ejd logs`; to be told of failures, give the agent an email notifier")
	case name == "CRON_TZ" && value != "":
		t.note(at, "the schedules below are read in CRON_TZ, as cronie reads them; Debian's cron ignores it")
	}
	t.env[name], t.envSize = value, size
}

func cutField(text string) (field, rest string) {
	if end := strings.IndexAny(text, blanks); end >= 0 {
		return text[:end], strings.TrimLeft(text[end:], blanks)
	}
	return text, ""
}

func (t *crontab) readEntry(at Place, line string) {
	j := t.newJob()
	var rest string
	j.Spec.Schedule, rest = cutSchedule(line)
	if t.options.System {
		j.User, rest = cutField(rest)
	}
	script, stdin := cutPercent(rest)
	if why := t.objection(j.Spec.Schedule, j.User, script); why != "" {
		t.leaveOut(at, "%s", why)
		return
	}

	parsed := parseShell(script)
	host, _, _ := strings.Cut(t.options.Host, ".")
	// Names are the cluster's: with the host in them, two hosts' backups stay two jobs.
	j.Name = t.names.unique(t.options.Prefix+cmp.Or(nameOf(parsed), "cron"), slug(host))
	j.Description = strings.Join(t.comment, " ")
	j.Command, j.Stdin = &job.Command{Script: script}, stdin
	j.Env, j.Shell, j.Dir = maps.Clone(t.env), t.env["SHELL"], t.env["HOME"]
	j.Spec.Timezone = cmp.Or(t.env["CRON_TZ"], j.Spec.Timezone)
	j.Spec.Misfire = job.MisfireSkip // cron makes up nothing
	if minutes, err := strconv.ParseUint(t.env["RANDOM_DELAY"], 10, 16); err == nil {
		j.Spec.Jitter = time.Duration(minutes) * time.Minute
	}
	if t.options.Host != "" {
		j.Spec.Hosts, j.Spec.Continue = map[string]string{"host": t.options.Host}, true
	}
	var notes []Note
	if leavesProcess(parsed) {
		notes = []Note{{Place: at, Message: j.Name + " starts a process in the background: ejd waits for it, and ends one that detaches itself; a daemon belongs in a systemd service"}}
	}
	t.add(at, j, notes)
}

func cutSchedule(line string) (schedule, rest string) {
	// A leading dash asks cronie not to log the run.
	rest = strings.TrimPrefix(line, "-")
	fields := make([]string, 5)
	if strings.HasPrefix(rest, "@") {
		fields = fields[:1]
	}
	for i := range fields {
		fields[i], rest = cutField(rest)
	}
	return strings.Join(fields, " "), rest
}

// objection says why an entry cannot become a job, if it cannot.
func (t *crontab) objection(schedule, user, script string) string {
	program, _ := cutField(script)
	switch {
	case schedule == "@reboot":
		return "@reboot has no schedule; start the command from a systemd service"
	case t.options.System && (script == "" || strings.ContainsAny(user, "/*?")):
		return "expected five time fields or a macro, a user and a command; for a user's crontab, leave out --system"
	case script == "":
		return "expected NAME=value, or five time fields or a macro and then a command"
	case !t.options.System && program == "root":
		return "the command begins with root, which looks like the user column; add --system"
	case strings.Trim(program, "0123456789*?/,-") == "":
		return "there are more than cron's five time fields; remove the seconds, or write this job file by hand"
	}
	return ""
}

// cutPercent splits an entry's command from its input at the first bare %.
// In the command, \% and \\ each lose a backslash; in the input only \% does.
func cutPercent(text string) (script, stdin string) {
	var command strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' {
			stdin = strings.NewReplacer(`\%`, "%", "%", "\n").Replace(text[i+1:])
			break
		}
		if strings.HasPrefix(text[i:], `\%`) || strings.HasPrefix(text[i:], `\\`) {
			i++
		}
		command.WriteByte(text[i])
	}
	if stdin != "" && !strings.HasSuffix(stdin, "\n") {
		stdin += "\n"
	}
	return strings.TrimRight(command.String(), blanks), stdin
}

// leavesProcess reports whether the script looks as if it starts a daemon.
func leavesProcess(script *syntax.File) (leaves bool) {
	syntax.Walk(script, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			leaves = leaves || n.Background
		case *syntax.CallExpr:
			if len(n.Args) > 0 {
				program := path.Base(n.Args[0].Lit())
				leaves = leaves || program == "setsid" || program == "screen" || program == "tmux" || program == "start-stop-daemon"
			}
		}
		return !leaves
	})
	return leaves
}
