package exec

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
)

const (
	// shortOutput is the most of one command's output that is kept in memory.
	shortOutput = 16 << 10
	// partSuffix marks an output file that is still the warden's.
	partSuffix = ".part"
)

// capture keeps one command's output: always its two ends in memory, and up to
// its limit in a file once it is long.
type capture struct {
	limit int64

	mu     sync.Mutex
	bytes  memory
	short  window
	long   *window // nil while the output is short, and after the disk has failed
	file   *os.File
	path   string // of the finished file
	failed error
}

func newCapture(limit int64) *capture {
	c := &capture{limit: max(limit, 0)}
	c.short = window{store: &c.bytes, limit: min(c.limit, shortOutput)}
	return c
}

// room is how much more can be written while the output is still short.
func (c *capture) room() int { return int(shortOutput - c.short.total) }

// spill carries on in a file as well. It must come before the output has outgrown room.
func (c *capture) spill(path string) {
	if c.limit <= shortOutput {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file, c.failed = os.OpenFile(path+partSuffix, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); c.failed == nil {
		c.long = &window{store: c.file, limit: c.limit}
		c.check(c.long.write(c.bytes))
	}
}

func (c *capture) write(p []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.short.write(p) // Memory does not fail.
	if c.long != nil {
		c.check(c.long.write(p))
	}
}

// check gives up the file after an error, which also frees its part of a full disk.
func (c *capture) check(err error) {
	if err != nil {
		c.file.Close()
		os.Remove(c.file.Name())
		c.long, c.file, c.failed = nil, nil, err
	}
}

// seal puts what was kept into an ending, and returns a remark if the disk failed.
func (c *capture) seal(e *Ending) (remark string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.long != nil {
		c.check(c.finishFile())
	}
	if c.long != nil {
		_, tail := c.short.gap()
		if c.short.total <= shortOutput {
			tail = 0
		}
		e.OutputFile, e.OutputSize = c.path, cmp.Or(c.long.sealed, c.long.total)
		e.Output = c.gather(tail)
		return ""
	}
	if e.Output = c.bytes; c.short.total > c.short.limit {
		var kept bytes.Buffer
		_, _ = c.short.writeTo(&kept)
		e.Output = kept.Bytes()
	}
	e.OutputSize = int64(len(e.Output))
	if c.failed != nil {
		if pathError, ok := errors.AsType[*fs.PathError](c.failed); ok {
			c.failed = pathError.Err
		}
		return "only the two ends of the output were kept, because it could not be stored: " + c.failed.Error()
	}
	return ""
}

// finishFile gives the file its lasting name, with its ring put in order.
func (c *capture) finishFile() error {
	part := c.file.Name()
	c.path = strings.TrimSuffix(part, partSuffix)
	if c.long.total > c.limit {
		// The ring lives on by its descriptor, while its name goes to the copy.
		os.Remove(part)
		ordered, err := os.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		c.long.sealed, err = c.long.writeTo(ordered)
		if err = cmp.Or(err, ordered.Close()); err != nil {
			return err
		}
	}
	return cmp.Or(c.file.Close(), os.Rename(part, c.path))
}

// read returns the next part of the stream from an offset.
func (c *capture) read(offset int64) (data []byte, next int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.long != nil {
		long := *c.long
		if c.path != "" {
			if file, err := os.Open(c.path); err == nil {
				defer file.Close()
				long.store = file
			}
		}
		if data, next, err := long.read(offset, 256<<10); err == nil {
			return data, next
		}
		// The agent has taken the finished file away.
	}
	return c.gather(offset), max(offset, c.short.total)
}

// gather returns all that memory holds from a stream offset on.
func (c *capture) gather(offset int64) (all []byte) {
	for offset < c.short.total {
		var data []byte
		data, offset, _ = c.short.read(offset, shortOutput)
		all = append(all, data...)
	}
	return all
}
