// Package importer turns crontabs and ElasticJob's configuration into job files,
// and says what it could not carry over.
package importer

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ejd/pkg/job"
)

// maxInput is room for the most jobs that a namespace may have.
const maxInput = 32 << 20

// Options is what the source does not say.
type Options struct {
	Timezone string // for jobs that name none
	User     string // whom the jobs run as, unless they name a user
	Prefix   string // begins every job's name

	// System says that a crontab has the user column.
	System bool
	// Host is where a crontab's jobs stay. Empty lets them run on any agent.
	Host string

	// Profiles are Spring's active profiles. Nil takes them from the file.
	Profiles []string
}

// Place is a line of a file, or a node in ZooKeeper.
type Place struct {
	File string
	Line int // zero: the whole
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// File is one imported job.
type File struct {
	Job  *job.Job // what job.Parse reads from YAML
	YAML []byte
}

// Note is something that the person who imports must know.
type Note struct {
	Place   Place
	Message string
	// LeftOut says that a job was not imported. Otherwise one behaves differently.
	LeftOut bool
}

func (n Note) String() string {
	if n.LeftOut {
		return fmt.Sprintf("%s: left out: %s", n.Place, n.Message)
	}
	return fmt.Sprintf("%s: note: %s", n.Place, n.Message)
}

// Result is the outcome of an import, in the order of its source.
type Result struct {
	Files []File
	Notes []Note
}

// LeftOut counts what was not imported.
func (r Result) LeftOut() int {
	count := 0
	for _, n := range r.Notes {
		if n.LeftOut {
			count++
		}
	}
	return count
}

// readText returns a file's text with LF line ends and no byte order mark.
func readText(file string, r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxInput+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxInput:
		return "", fmt.Errorf("%s is larger than 32 MiB; import it in parts", file)
	case slices.Contains(data, 0):
		return "", fmt.Errorf("%s is not text; save it as UTF-8", file)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}
