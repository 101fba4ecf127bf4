package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	spoolFormat = 1
	unfinished  = ".new"
)

// letter is one message for one notifier, as it is kept on disk.
type letter struct {
	Format   int       `json:"format"`
	Notifier string    `json:"notifier"`
	Stored   time.Time `json:"stored"`
	Message  Message   `json:"message"`
}

// spool is a folder with a file for each letter, numbered in the order of their coming.
type spool string

func (s spool) file(number uint64) string {
	return filepath.Join(string(s), fmt.Sprintf("%012d.json", number))
}

// write does not sync: a letter outlives the process, and Send waits for no disk.
func (s spool) write(number uint64, l *letter) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	draft := s.file(number) + unfinished
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		_ = os.Remove(draft) // or else list does
		return err
	}
	return os.Rename(draft, s.file(number))
}

func (s spool) read(number uint64) (*letter, error) {
	data, err := os.ReadFile(s.file(number))
	if err != nil {
		return nil, err
	}
	var l letter
	// A newer format may give a field another type, which leaves the others readable.
	err = json.Unmarshal(data, &l)
	switch {
	case l.Format > spoolFormat:
		return nil, fmt.Errorf("a newer ejd wrote it (format %d)", l.Format)
	case err != nil || l.Format < 1:
		return nil, errors.New("it is damaged")
	default:
		return &l, nil
	}
}

// list gives the letters' numbers in order, and clears away half-written files.
func (s spool) list() ([]uint64, error) {
	files, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var numbers []uint64
	for _, file := range files {
		if number, err := strconv.ParseUint(strings.TrimSuffix(file.Name(), ".json"), 10, 64); err == nil {
			numbers = append(numbers, number)
		} else if strings.HasSuffix(file.Name(), unfinished) {
			_ = os.Remove(filepath.Join(string(s), file.Name()))
		}
	}
	return numbers, err
}
