package zktest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Certificates is what a client of a secure port needs. The server's
// certificate is good for localhost and 127.0.0.1.
type Certificates struct {
	CAFile, CertFile, KeyFile string
	// Roots and Client are the content of those files.
	Roots  *x509.CertPool
	Client tls.Certificate

	serverFile string
}

type identity struct {
	certificate     *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

func writeCertificates(dir string) (Certificates, error) {
	c := Certificates{
		CAFile: filepath.Join(dir, "ca.pem"), CertFile: filepath.Join(dir, "client.pem"),
		KeyFile: filepath.Join(dir, "client.key"), serverFile: filepath.Join(dir, "server.pem"),
		Roots: x509.NewCertPool(),
	}
	ca, err := issue("authority", nil)
	if err != nil {
		return c, err
	}
	server, serverErr := issue("server", ca)
	client, clientErr := issue("client", ca)
	if err := errors.Join(serverErr, clientErr); err != nil {
		return c, err
	}
	c.Roots.AddCert(ca.certificate)
	c.Client = tls.Certificate{Certificate: [][]byte{client.certificate.Raw}, PrivateKey: client.key}
	return c, errors.Join(
		os.WriteFile(c.CAFile, ca.certPEM, 0o600),
		os.WriteFile(c.CertFile, client.certPEM, 0o600),
		os.WriteFile(c.KeyFile, client.keyPEM, 0o600),
		os.WriteFile(c.serverFile, slices.Concat(server.keyPEM, server.certPEM), 0o600),
	)
}

// issue makes an authority if ca is nil.
func issue(name string, ca *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		IsCA: ca == nil, BasicConstraintsValid: true,
	}
	if ca == nil {
		ca = &identity{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, key.Public(), ca.key)
	if err != nil {
		return nil, err
	}
	certificate, parseErr := x509.ParseCertificate(der)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return &identity{
		certificate: certificate, key: key,
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, errors.Join(parseErr, keyErr)
}
