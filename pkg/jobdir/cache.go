package jobdir

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"ejd/pkg/job"
)

const cacheFormat = 1

// A cache is a journal of the definitions in force: a header line, then a line
// of JSON for each change to a file. So one edit costs one short append.
type cache struct {
	path    string // empty: there is no cache
	intact  bool   // the journal holds all that is in force, and can be appended to
	lines   int    // records in it
	refusal error  // it must not be touched
}

type header struct {
	Format int `json:"format"`
}

type record struct {
	File string     `json:"file"`
	Jobs []*job.Job `json:"jobs"` // none: the file is gone
}

// read returns the jobs of each file, or nil if there is no journal. Of a damaged
// one it returns the part before the damage, and the next save writes it afresh.
func (c *cache) read() map[string][]*job.Job {
	if c.path == "" {
		return nil
	}
	f, err := os.Open(c.path)
	if err != nil {
		return nil
	}
	defer f.Close()
	decoder := json.NewDecoder(bufio.NewReader(f))
	var h header
	if decoder.Decode(&h) != nil || h.Format < 1 {
		return nil
	}
	if h.Format > cacheFormat {
		c.refusal = fmt.Errorf("a newer ejd wrote this, in format %d, and this one reads %d; upgrade ejd, or remove the file", h.Format, cacheFormat)
		return nil
	}
	files := map[string][]*job.Job{}
	for {
		var r record
		if err := decoder.Decode(&r); err != nil || slices.Contains(r.Jobs, nil) {
			c.intact = errors.Is(err, io.EOF)
			return files
		}
		c.lines++
		if files[r.File] = r.Jobs; len(r.Jobs) == 0 {
			delete(files, r.File)
		}
	}
}

// save records the changed files, or all of them when the journal needs that.
func (c *cache) save(changed []*file, all map[string]*file) error {
	if c.path == "" || c.refusal != nil {
		return c.refusal
	}
	c.intact = c.intact && c.lines+len(changed) <= 2*len(all)+16 && (len(changed) == 0 || c.append(changed) == nil)
	if c.intact {
		return nil
	}
	if err := c.rewrite(slices.Collect(maps.Values(all))); err != nil {
		// The path in the error is a temporary one, which would make each failure look new.
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		} else if failed, ok := errors.AsType[*os.LinkError](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("cannot be written: %w; jobs go on, but a restart would forget the last good version of a broken job file", err)
	}
	c.intact = true
	return nil
}

func (c *cache) append(files []*file) error {
	f, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	c.lines += len(files)
	return errors.Join(writeRecords(f, files), f.Close())
}

func (c *cache) rewrite(files []*file) error {
	// It holds commands and variables, so only the agent may read it.
	f, err := renameio.NewPendingFile(c.path, renameio.WithTempDir(filepath.Dir(c.path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // there is already an error to report, or nothing to clean
	if err := json.NewEncoder(f).Encode(header{cacheFormat}); err != nil {
		return err
	}
	if err := writeRecords(f, files); err != nil {
		return err
	}
	c.lines = len(files)
	return f.CloseAtomicallyReplace()
}

func writeRecords(w io.Writer, files []*file) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoder := json.NewEncoder(buffered)
	for _, f := range files {
		if err := encoder.Encode(record{f.path, f.inForce}); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
