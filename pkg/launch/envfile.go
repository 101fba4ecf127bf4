package launch

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ejd/pkg/job"
	"ejd/pkg/jobdir"
)

// maxEnvFile is about half of what Linux lets one command receive.
const maxEnvFile = 1 << 20

// envFileKey names one reading of a file, which is good while its stat stays the same.
type envFileKey struct {
	path, user string
	stat       syscall.Stat_t
}

// envFile costs one stat when nothing has changed, so that shards see what
// their run's before has just written.
func (b *Builder) envFile(path string, who *identity) (map[string]string, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return nil, &fs.PathError{Op: "cannot read", Path: path, Err: err}
	}
	if stat.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return nil, fmt.Errorf("%s is not a regular file; name a file of NAME=value lines", path)
	}
	stat.Atim = syscall.Timespec{}
	return b.envFiles.get(envFileKey{path, who.name, stat}, b.now, func() (map[string]string, error) { return b.readEnvFile(path, who) })
}

func (b *Builder) readEnvFile(path string, who *identity) (map[string]string, error) {
	if err := jobdir.CheckPrivate(path, b.options.DefaultUser); err != nil {
		return nil, err
	}
	// O_NONBLOCK, because a FIFO may have taken the file's place since the stat.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0) //nolint:gosec // the job file names it
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxEnvFile {
		return nil, fmt.Errorf("%s is not a regular file of at most 1 MiB; pass large data in a file that the command reads", path)
	}
	// A user who can redirect the path could have root read any file into that
	// user's command. That gains nothing only if the file is the user's own.
	if stat, ok := info.Sys().(*syscall.Stat_t); who.ids.UID != b.uid && (!ok || stat.Uid != who.ids.UID) {
		if err := jobdir.CheckPrivate(path, who.name); err != nil {
			return nil, fmt.Errorf("%s does not belong to the job's user %s, who can change it; give it to that user, or move it to a folder of root's", path, who.name)
		}
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(f, maxEnvFile), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	return parseEnvFile(path, string(text))
}

// parseEnvFile reads NAME=value lines. The dotenv libraries expand $ and
// backslashes, which corrupts passwords, and quote values in their errors.
func parseEnvFile(path, text string) (map[string]string, error) {
	variables := map[string]string{}
	rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for number := 1; rest != ""; number++ {
		line, following, _ := strings.Cut(rest, "\n")
		if trimmed := strings.Trim(line, " \t"); trimmed == "" || trimmed[0] == '#' {
			rest = following
			continue
		}
		name, _, found := strings.Cut(line, "=")
		afterName := len(name) + 1
		name = strings.Trim(strings.TrimPrefix(strings.Trim(name, " \t"), "export "), " \t")
		if !found || name == "" || strings.ContainsFunc(name, notInName) {
			return nil, fmt.Errorf("%s:%d: not a variable; write NAME=value, with only ASCII letters, digits and _ . - in the name", path, number)
		}
		var value string
		var closed bool
		if value, rest, closed = cutValue(rest[afterName:]); !closed {
			return nil, fmt.Errorf("%s:%d: the quote that opens the value is not closed at the end of a line; close it", path, number)
		}
		if strings.Contains(value, "\x00") {
			return nil, fmt.Errorf("%s:%d: the value holds a NUL byte, which no variable can carry; remove it", path, number)
		}
		if len(value) > job.MaxArgument {
			return nil, fmt.Errorf("%s:%d: the value is longer than the %d KiB that Linux can pass to a command; move it to a file", path, number, job.MaxArgument>>10)
		}
		variables[name] = value
		number += strings.Count(value, "\n")
	}
	return variables, nil
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_.-", r)
}

// cutValue splits the value at the start of text from the lines that follow it.
func cutValue(text string) (value, rest string, closed bool) {
	line, rest, _ := strings.Cut(text, "\n")
	text = strings.TrimLeft(text, " \t")
	if text == "" || (text[0] != '"' && text[0] != '\'') {
		// As in a shell, # begins a comment only after a blank.
		line, _, _ = strings.Cut(line, " #")
		line, _, _ = strings.Cut(line, "\t#")
		return strings.Trim(line, " \t"), rest, true
	}
	line = strings.Trim(line, " \t")
	quote := line[:1]
	value, after, closed := strings.Cut(text[1:], quote)
	trailer, following, _ := strings.Cut(after, "\n")
	if trimmed := strings.TrimLeft(trailer, " \t"); closed && (trimmed == "" || (trimmed[0] == '#' && trimmed != trailer)) {
		return value, following, true
	}
	// Quotes of the same kind within a value of one line are part of it.
	if len(line) > 1 && strings.HasSuffix(line, quote) {
		return line[1 : len(line)-1], rest, true
	}
	return "", "", false
}
