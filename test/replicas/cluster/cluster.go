// Package cluster runs replicas and etcd members on loopback, and makes them fail.
package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	Size     = 3
	patience = time.Minute
)

type Settings struct {
	Binary, EtcdScript, Folder string
	// Port is the first of nine, or 0 for any free ones.
	Port int
}

type Cluster struct {
	Settings
	Members  []*Member
	Replicas []*Replica
	Token    string
	TLS      *tls.Config
	client   *http.Client
}

// Node is a process that can fail and come back.
type Node interface {
	fmt.Stringer
	Start() error
	Kill() error
	Pause() error
	Resume() error
}

// Start returns once all are ready. Call Stop even if it fails.
func (c *Cluster) Start(ctx context.Context) error {
	c.client = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{}}
	urls, err := c.etcd("up", strconv.Itoa(c.Port), strconv.Itoa(Size))
	if err != nil {
		return err
	}
	for i, url := range strings.Split(urls, ",") {
		c.Members = append(c.Members, &Member{cluster: c, number: strconv.Itoa(i + 1), url: url})
	}
	keys := ""
	for i, member := range c.Members {
		// Like etcd's, these are below the ports of outgoing connections, and so stay free.
		port, _ := strconv.Atoi(member.url[strings.LastIndex(member.url, ":")+1:])
		replica := &Replica{
			Address: fmt.Sprint("127.0.0.1:", port+2*Size-i),
			binary:  c.Binary,
			etcd:    urls,
			folder:  filepath.Join(c.Folder, fmt.Sprint("replica-", i)),
		}
		c.Replicas = append(c.Replicas, replica)
		if i > 0 {
			if err := copyKeys(keys, filepath.Join(replica.folder, "keys")); err != nil {
				return err
			}
		}
		if err := replica.Start(); err != nil {
			return err
		}
		if i == 0 {
			keys = filepath.Join(replica.folder, "keys")
			if err := c.await(ctx, func() error { return c.trust(replica.folder) }); err != nil {
				return err
			}
		}
	}
	return c.AwaitReady(ctx)
}

func copyKeys(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return exec.Command("cp", "-Rp", from, to).Run()
}

// trust takes the credentials that the first replica made.
func (c *Cluster) trust(folder string) error {
	kubeconfig, err := os.ReadFile(filepath.Join(folder, "admin.kubeconfig"))
	if err != nil {
		return err
	}
	authority, err := os.ReadFile(filepath.Join(folder, "keys", "ca.crt"))
	token := regexp.MustCompile(`token: "?([^"\s]+)`).FindSubmatch(kubeconfig)
	c.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	if token == nil || !c.TLS.RootCAs.AppendCertsFromPEM(authority) {
		return errors.Join(fmt.Errorf("%s has no credentials", folder), err)
	}
	c.Token, c.client.Transport = string(token[1]), &http.Transport{TLSClientConfig: c.TLS}
	return nil
}

func (c *Cluster) Stop() error {
	for _, replica := range c.Replicas {
		// It fails only for one that has ended already.
		_ = replica.Kill()
	}
	_, err := c.etcd("down")
	return err
}

func (c *Cluster) etcd(verb string, arguments ...string) (string, error) {
	command := exec.Command(c.EtcdScript, append([]string{verb, filepath.Join(c.Folder, "etcd")}, arguments...)...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", command, err)
	}
	return strings.TrimSpace(string(output)), nil
}

func (c *Cluster) get(url string) (string, error) {
	response, err := c.client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", url, response.Status)
	}
	return string(body), err
}

// await tries until the condition holds, and gives up at once if a replica has ended by itself.
func (c *Cluster) await(ctx context.Context, condition func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		for _, replica := range c.Replicas {
			if replica.hasEnded() {
				return fmt.Errorf("%s has ended by itself; see %s.log", replica, replica.folder)
			}
		}
		if err := errors.Join(condition(), ctx.Err()); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (c *Cluster) AwaitReady(ctx context.Context) error {
	return c.await(ctx, func() (err error) {
		for _, member := range c.Members {
			_, failure := c.get(member.url + "/health")
			err = errors.Join(err, failure)
		}
		for _, replica := range c.Replicas {
			_, failure := c.get("https://" + replica.Address + "/readyz")
			err = errors.Join(err, failure)
		}
		return err
	})
}

// EtcdLeader is the member that every write goes through.
func (c *Cluster) EtcdLeader(ctx context.Context) (leader *Member, err error) {
	err = c.await(ctx, func() error {
		for _, leader = range c.Members {
			if metrics, _ := c.get(leader.url + "/metrics"); strings.Contains(metrics, "\netcd_server_is_leader 1") {
				return nil
			}
		}
		return errors.New("etcd has no leader")
	})
	return leader, err
}

// Controlling is the replica that said last that it runs the controllers.
func (c *Cluster) Controlling(ctx context.Context) (leader *Replica, err error) {
	err = c.await(ctx, func() error {
		newest := int64(0)
		for _, replica := range c.Replicas {
			if since := replica.controlsSince.Load(); since > newest {
				leader, newest = replica, since
			}
		}
		if leader == nil {
			return errors.New("no replica runs the controllers")
		}
		return nil
	})
	return leader, err
}
