package cli

import (
	"crypto/tls"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/natsauth"
	"github.com/muster/muster/internal/storage/natsclient"
)

// addNetworkFlags adds a server's flags for TLS and for a cluster, and returns what puts them in cfg.
func addNetworkFlags(cmd *cobra.Command, cfg *server.Config) func() error {
	f := cmd.Flags()
	certFile := f.String("tls-cert", "", "serve HTTP, node links and the embedded NATS over TLS, with the certificate in this PEM `file`")
	keyFile := f.String("tls-key", "", "the PEM `file` with the key of --tls-cert")
	f.StringVar(&cfg.Advertise, "advertise", "", "the `URL` at which the cluster's other muster servers reach this one (default from --listen)")
	f.StringSliceVar(&cfg.NATSAdvertise, "nats-advertise", nil, "the NATS `URLs` that subscribers are given (default --nats, or --nats-listen)")
	outside := addNATSFlags(cmd)

	return func() (err error) {
		if cfg.Cluster, err = outside(); err != nil {
			return err
		}
		cfg.NATSAdvertise, cfg.Advertise = trimEach(cfg.NATSAdvertise), strings.TrimRight(strings.TrimSpace(cfg.Advertise), "/")
		switch u, err := url.Parse(cfg.Advertise); {
		case len(cfg.Cluster.URLs) > 0 && cfg.NATSListen != "":
			return usagef("--nats and --nats-listen are both set: with an outside cluster, subscribers connect to that")
		case cfg.Advertise != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil):
			return usagef("--advertise must be a URL with no user name, such as http://muster-1:7420")
		}
		if cfg.PeerTLS, err = trust(cmd.Flag("ca-file").Value.String()); err != nil {
			return err
		}
		pair, err := keyPair("tls", *certFile, *keyFile)
		if pair != nil {
			cfg.TLS = &tls.Config{Certificates: pair, MinVersion: tls.VersionTLS12}
		}
		return err
	}
}

// addNATSFlags adds the flags that name an outside NATS cluster, and returns what reads them. With no --nats, URLs is empty.
func addNATSFlags(cmd *cobra.Command) func() (natsclient.Options, error) {
	f := cmd.Flags()
	urls := f.StringSlice("nats", nil, "keep the log in the NATS cluster at these `URLs`, and not in the embedded server")
	seedFile := f.String("nats-seed-file", "", "read muster's NATS seed from this `file`, in place of MUSTER_NATS_SEED")
	credsFile := f.String("nats-creds-file", "", "connect with this NATS credentials `file`, to a cluster without muster's accounts")
	caFile := f.String("nats-ca-file", "", "require TLS of NATS, and also trust the certificate authorities in this PEM `file`")
	certFile := f.String("nats-tls-cert", "", "show NATS the client certificate in this PEM `file`")
	keyFile := f.String("nats-tls-key", "", "the PEM `file` with the key of --nats-tls-cert")

	return func() (o natsclient.Options, err error) {
		if o.URLs, o.CredsFile = trimEach(*urls), *credsFile; len(o.URLs) == 0 {
			return o, nil
		}
		seed, err := givenSecret("nats-seed", *seedFile)
		if seed = strings.TrimSpace(seed); err != nil {
			return o, err
		}
		if seed != "" && o.CredsFile != "" {
			return o, usagef("a NATS seed and --nats-creds-file are both set: give one")
		}
		if seed != "" {
			if o.Identity, err = natsauth.ParseIdentity(seed); err != nil {
				return o, usagef("the NATS seed: %v", err)
			}
		}
		if o.TLS, err = trust(*caFile); err != nil {
			return o, err
		}
		pair, err := keyPair("nats-tls", *certFile, *keyFile)
		if pair != nil {
			if o.TLS == nil {
				o.TLS = new(tls.Config)
			}
			o.TLS.Certificates = pair
		}
		return o, err
	}
}

// keyPair loads what --PREFIX-cert and --PREFIX-key name, or nothing if neither is set.
func keyPair(prefix, certFile, keyFile string) ([]tls.Certificate, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, usagef("--%s-cert and --%[1]s-key go together", prefix)
	}
	cert, err := readSecret(certFile)
	if err != nil {
		return nil, err
	}
	key, err := readSecret(keyFile)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, usagef("--%s-cert and --%[1]s-key: %v", prefix, err)
	}
	return []tls.Certificate{pair}, nil
}
