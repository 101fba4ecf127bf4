package history

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"os"
)

var (
	// ErrNotFound means that this agent has no entry with the key.
	ErrNotFound = errors.New("this agent's history has no such attempt")
	// ErrPruned means that the entry has outlived its output.
	ErrPruned = errors.New("the output is no longer kept; raise history.max_size to keep outputs for longer")
)

// Output reads what an attempt printed. One that printed nothing gives no bytes.
func (s *Store) Output(ctx context.Context, k Key) (io.ReadCloser, error) {
	return s.openOutput(ctx, k)
}

// Tail gives the last n bytes of Output, or all if there are fewer.
func (s *Store) Tail(ctx context.Context, k Key, n int) ([]byte, error) {
	output, err := s.openOutput(ctx, k)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	size, err := output.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if _, err := output.Seek(max(size-int64(n), 0), io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(output)
}

type shortOutput struct{ *bytes.Reader }

func (shortOutput) Close() error { return nil }

func (s *Store) openOutput(ctx context.Context, k Key) (io.ReadSeekCloser, error) {
	var (
		id, size, fileBytes int64
		data                []byte
	)
	err := s.use(func(db *database) error {
		return db.selectOutput.QueryRowContext(ctx, k.values()...).Scan(&id, &size, &fileBytes, &data)
	})
	switch {
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return nil, err
	case id == 0:
		return nil, ErrNotFound
	case fileBytes == 0 && size > 0 && len(data) == 0:
		return nil, ErrPruned
	case fileBytes == 0:
		return shortOutput{bytes.NewReader(data)}, nil
	}
	file, err := os.Open(s.outputFile(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrPruned
	} else if err != nil {
		return nil, err
	}
	return file, nil
}
