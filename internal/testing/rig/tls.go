package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"
)

// Certificate is self-signed for 127.0.0.1, so its file is also the authority to trust.
type Certificate struct {
	CertFile, KeyFile string
	// Trust is a client's configuration.
	Trust *tls.Config
}

// UseTLS makes a certificate. From now on every muster server presents it, to callers,
// nodes and NATS clients, and every process and client of the rig trusts it.
func (r *Rig) UseTLS() *Certificate {
	r.T.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.must(err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = "rig"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	r.must(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	r.must(err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	c := &Certificate{
		CertFile: r.WriteFile("cert.pem", string(certPEM)),
		KeyFile:  r.WriteFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
		Trust:    &tls.Config{RootCAs: x509.NewCertPool()},
	}
	c.Trust.RootCAs.AppendCertsFromPEM(certPEM)
	r.trust = c.Trust
	r.Env = append(r.Env, "MUSTER_TLS_CERT="+c.CertFile, "MUSTER_TLS_KEY="+c.KeyFile, "MUSTER_CA_FILE="+c.CertFile)
	return c
}

// url is that of a muster server at an address.
func (r *Rig) url(address string) string {
	if r.trust != nil {
		return "https://" + address
	}
	return "http://" + address
}
