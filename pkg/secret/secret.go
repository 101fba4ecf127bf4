// Package secret keeps the cluster's secret, and derives a separate key from it for each use.
package secret

import (
	"bytes"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

const (
	keySize = 32
	// A secret is a line of text, so that it survives a clipboard or a vault.
	minLength = 16
	maxLength = 4096
)

// Secret is what the agents of one cluster share. It prints as a placeholder.
type Secret struct {
	// A pointer, because fmt shows the unexported fields of a struct that holds a Secret.
	text *string
}

// New makes a random secret.
func New() Secret {
	random := make([]byte, keySize)
	rand.Read(random)
	return Secret{new(hex.EncodeToString(random))}
}

// Read loads the secret in file, which only its owner may have access to.
// White space around the text is no part of it.
func Read(file string) (Secret, error) {
	// O_NONBLOCK keeps a named pipe with no writer from hanging the agent.
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Secret{}, fmt.Errorf("the cluster's secret: %w", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return Secret{}, err
	}
	if !info.Mode().IsRegular() {
		return Secret{}, fmt.Errorf("%s is not a file; secret_file must name the file that holds the cluster's secret", file)
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return Secret{}, fmt.Errorf("%s is open to other users (mode %04o); run: chmod 600 %[1]s", file, mode)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxLength+1))
	if err != nil {
		return Secret{}, err
	}
	text := bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(text) < minLength || len(data) > maxLength {
		return Secret{}, fmt.Errorf("%s does not hold a secret, which is %d to %d characters long; copy the file from an agent of the cluster",
			file, minLength, maxLength)
	}
	return Secret{new(string(text))}, nil
}

// Write stores the secret in a new file that only its owner can read. If the
// file exists the error is fs.ErrExist, and the caller should Read the winner's.
func (s Secret) Write(file string) error {
	if err := s.create(file); err != nil {
		return fmt.Errorf("cannot write the cluster's secret to %s: %w", file, err)
	}
	return nil
}

// create links a finished file into place, so that no reader sees half of it.
func (s Secret) create(file string) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".secret-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(*s.text + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), file); err != nil {
		return err
	}
	// A secret lost in a power cut would lock the cluster out of its own nodes.
	parent, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// String keeps the secret out of logs.
func (Secret) String() string { return "(secret)" }

// ZooKeeperPassword is the password in the digest ACL of every node.
func (s Secret) ZooKeeperPassword() string { return hex.EncodeToString(s.derive("zookeeper")) }

// DigestKey keys the digests by which agents compare their job files.
func (s Secret) DigestKey() []byte { return s.derive("digest") }

// Token admits its bearer to the API and the dashboard.
func (s Secret) Token() string { return hex.EncodeToString(s.derive("token")) }

// derive must give the same keys in every release, or an upgraded agent is locked out.
func (s Secret) derive(use string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(*s.text), nil, "ejd v1 "+use, keySize)
	if err != nil {
		panic(err) // only for sizes that the constants above rule out
	}
	return key
}
