// Package transporttest makes credentials for tests.
package transporttest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// TLSEnvironment makes a certificate that is its own authority, for 127.0.0.1 and
// any other hosts, and returns the variables that have Ray and raysched use it.
func TLSEnvironment(t testing.TB, hosts ...string) map[string]string {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "raysched test"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	for _, host := range append([]string{"127.0.0.1"}, hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(err)
	save := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		must(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	path := save("CERTIFICATE", certificate)
	return map[string]string{"RAY_USE_TLS": "1", "RAY_TLS_SERVER_CERT": path, "RAY_TLS_CA_CERT": path, "RAY_TLS_SERVER_KEY": save("PRIVATE KEY", key)}
}
