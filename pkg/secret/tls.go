package secret

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

// peerName is in every agent's certificate: what is proved is the secret, not an address.
const peerName = "agent.ejd.invalid"

// PeerTLS is mutual TLS between holders of this secret, for both the server and the client.
// Each of them derives the same authority, and signs a certificate of its own with it.
func (s Secret) PeerTLS() (*tls.Config, error) {
	authorityKey := ed25519.NewKeyFromSeed(s.derive("peer authority"))
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "ejd cluster"},
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	authority, err := issue(template, template, authorityKey, authorityKey)
	if err != nil {
		return nil, err
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	own, err := issue(&x509.Certificate{
		DNSNames:    []string{peerName},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, key, authorityKey)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{own.Raw}, PrivateKey: key, Leaf: own}},
		ServerName:   peerName,
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}, nil
}

// issue signs a certificate that is valid at any time, so that an agent with a wrong clock can still be asked.
func issue(template, issuer *x509.Certificate, key, issuerKey ed25519.PrivateKey) (*x509.Certificate, error) {
	template.NotBefore = time.Unix(0, 0)
	template.NotAfter = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, fmt.Errorf("making the certificate for peers: %w", err)
	}
	return x509.ParseCertificate(der)
}
