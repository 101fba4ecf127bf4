package exec

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// programKeep is how long a program that was found is taken to be there still.
const programKeep = 50 * time.Millisecond

// programs finds commands' programs, and remembers the last: a burst is mostly one job's shards.
type programs struct {
	asked [3]string
	path  string
	until time.Time
}

func (p *programs) find(c *Command) (path string, failure *Ending) {
	if len(c.Argv) == 0 {
		return findProgram(c)
	}
	asked, now := [3]string{c.Dir, c.Argv[0], searchPath(c)}, time.Now()
	if p.path == "" || asked != p.asked || now.After(p.until) {
		p.path, failure = findProgram(c)
		p.asked, p.until = asked, now.Add(programKeep)
	}
	return p.path, failure
}

// Touch looks at the command's folder and program as the warden will. On a hung mount it
// blocks the caller, where it would have kept one of the few spawners from all other jobs.
func (c *Command) Touch() { _, _ = findProgram(c) }

func searchPath(c *Command) string {
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, entry := range c.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			search = value
		}
	}
	return search
}

// findProgram resolves Argv[0]. Touching the folder and the program before the
// fork also means that a dead mount blocks this goroutine, and not the runtime.
func findProgram(c *Command) (string, *Ending) {
	var stat unix.Stat_t
	if c.Dir != "" {
		err := unix.Stat(c.Dir, &stat)
		if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			err = unix.ENOTDIR
		}
		if err != nil {
			return "", notExecuted(err, fmt.Sprintf("cannot enter the folder %s: %v", c.Dir, err))
		}
	}
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return "", notExecuted(unix.ENOENT, "the command is empty")
	}
	name := c.Argv[0]
	look := func(path string) error {
		if c.Dir != "" && !filepath.IsAbs(path) {
			path = c.Dir + "/" + path
		}
		return unix.Stat(path, &stat)
	}
	if strings.Contains(name, "/") {
		if err := look(name); err != nil {
			return "", notExecuted(err, fmt.Sprintf("cannot run %s: %v", describeProgram(name), err))
		}
		return name, nil
	}
	unusable := ""
	for folder := range strings.SplitSeq(searchPath(c), ":") {
		if folder == "" {
			folder = "."
		}
		if path := folder + "/" + name; look(path) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			if stat.Mode&0o111 != 0 {
				return path, nil
			}
			unusable = path
		}
	}
	if unusable != "" {
		return unusable, nil // Executing it gives the error to report.
	}
	return "", notExecuted(unix.ENOENT, describeProgram(name)+" was not found in the job's PATH")
}
