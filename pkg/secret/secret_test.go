package secret_test

import (
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"ejd/pkg/secret"
)

const phrase = "correct horse battery staple"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, text string, mode fs.FileMode) (secret.Secret, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(file, []byte(text), mode))
	must(t, os.Chmod(file, mode))
	return secret.Read(file)
}

// The expected keys are HKDF-SHA256 as worked out with Python's hmac module.
func TestKeysNeverChange(t *testing.T) {
	want := []string{
		"d5350452e762ac2ea31507b98736e724d60ad47053bd1a80c6915dd1e381057c",
		"084c9865570a22e3b5ddbd4e396f07cc85df9ede8cc6b1443a22b1adefa2d538",
		"c7c8a64ef88555903fafffd8c5653ea72c82008fa5fc2bbf4032a2d4bdadb75f",
	}
	for _, text := range []string{phrase, phrase + "\n", "\ufeff" + phrase + "\r\n"} {
		s, err := read(t, text, 0o400)
		must(t, err)
		if got := []string{s.ZooKeeperPassword(), hex.EncodeToString(s.DigestKey()), s.Token()}; !slices.Equal(got, want) {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for _, test := range []struct {
		text string
		mode fs.FileMode
		want string
	}{
		{phrase, 0o644, "chmod 600"},
		{phrase, 0o640, "chmod 600"},
		{"\n", 0o600, "copy the file"},
		{"password", 0o600, "copy the file"},
		{strings.Repeat(phrase, 1000), 0o600, "copy the file"},
	} {
		if _, err := read(t, test.text, test.mode); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.30q with mode %o: got %v, want %q", test.text, test.mode, err, test.want)
		}
	}
	if _, err := secret.Read(t.TempDir() + "/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
}

func TestAgentsThatStartTogetherEndWithOneSecret(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	tokens := make([]string, 8)
	var agents sync.WaitGroup
	for i := range tokens {
		agents.Go(func() {
			s := secret.New()
			err := s.Write(dir + "/secret")
			if errors.Is(err, fs.ErrExist) {
				s, err = secret.Read(dir + "/secret")
			}
			if err != nil {
				t.Error(err)
				return
			}
			tokens[i] = s.Token()
		})
	}
	agents.Wait()
	files, err := os.ReadDir(dir)
	must(t, err)
	if tokens = slices.Compact(tokens); len(tokens) != 1 || len(files) != 1 {
		t.Errorf("got %d secrets and the files %v", len(tokens), files)
	}
}

func TestASecretDoesNotPrint(t *testing.T) {
	s, err := read(t, phrase, 0o600)
	must(t, err)
	if got := fmt.Sprintf("%v %#v %+v", s, s, struct{ held secret.Secret }{s}); strings.Contains(got, phrase) {
		t.Error(got)
	}
}

func TestPeerTLSAdmitsOnlyHoldersOfTheSecret(t *testing.T) {
	ours := secret.New()
	peer := func(s secret.Secret) *tls.Config {
		config, err := s.PeerTLS()
		must(t, err)
		return config
	}
	call := func(serverTLS, clientTLS *tls.Config) error {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.TLS = serverTLS
		server.StartTLS()
		defer server.Close()
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: clientTLS}}).Get(server.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	must(t, call(peer(ours), peer(ours)))

	stranger, anonymous := peer(secret.New()), peer(ours)
	stranger.RootCAs, stranger.ClientCAs = anonymous.RootCAs, anonymous.ClientCAs
	anonymous.Certificates = nil
	for who, err := range map[string]error{
		"a client with another secret": call(peer(ours), stranger),
		"a client with no certificate": call(peer(ours), anonymous),
		"a server with another secret": call(stranger, peer(ours)),
	} {
		if err == nil {
			t.Errorf("%s was accepted", who)
		}
	}
}
