package config

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"ejd/pkg/secret"
)

func TestZooKeeperTLS(t *testing.T) {
	peer, err := secret.New().PeerTLS()
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(peer.Certificates[0].PrivateKey)
	must(t, err)
	certFile, keyFile := t.TempDir()+"/cert.pem", t.TempDir()+"/key.pem"
	write(t, certFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: peer.Certificates[0].Leaf.Raw})))
	write(t, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	var c Config
	client, err := c.ZooKeeperTLS()
	must(t, err)
	equal(t, client, nil)

	c.ZooKeeper.TLS = TLS{CAFile: certFile, CertFile: certFile, KeyFile: keyFile}
	client, err = c.ZooKeeperTLS()
	must(t, err)
	equal(t, client.RootCAs != nil && len(client.Certificates) == 1, true)

	for want, files := range map[string]TLS{
		"no such file":       {CAFile: certFile + ".gone"},
		"no PEM certificate": {CAFile: keyFile},
		"cannot use":         {CertFile: keyFile, KeyFile: certFile},
	} {
		c.ZooKeeper.TLS = files
		if _, err := c.ZooKeeperTLS(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheManualHasEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	must(t, err)
	flags := commandLine(t, "agent")
	for _, s := range new(Config).settings() {
		if !strings.Contains(string(manual), "`"+s.key+"`") {
			t.Errorf("the manual lacks %s", s.key)
		}
		if s.flag != "" && (flags.Lookup(s.flag) == nil || !strings.Contains(string(manual), "`--"+s.flag)) {
			t.Errorf("--%s is not defined, or not in the manual", s.flag)
		}
	}
}
