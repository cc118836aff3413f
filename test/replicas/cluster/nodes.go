package cluster

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const controlsMessage = "this replica runs the controllers"

type Replica struct {
	Address              string
	binary, etcd, folder string
	process              *os.Process
	ended                chan struct{}
	// In nanoseconds of Unix time, or 0.
	controlsSince atomic.Int64
}

func (r *Replica) String() string { return filepath.Base(r.folder) }

// Start does not wait until it serves, which takes etcd.
func (r *Replica) Start() error {
	log, err := os.OpenFile(r.folder+".log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	command := exec.Command(r.binary, "start", "--data-dir", r.folder, "--listen", r.Address, "--etcd-servers", r.etcd)
	output, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		log.Close()
		return err
	}
	ended := make(chan struct{})
	r.process, r.ended = command.Process, ended
	go func() {
		defer close(ended)
		defer log.Close()
		lines := bufio.NewScanner(output)
		lines.Buffer(nil, 1<<24)
		for lines.Scan() {
			if strings.Contains(lines.Text(), controlsMessage) {
				r.controlsSince.Store(time.Now().UnixNano())
			}
			fmt.Fprintln(log, lines.Text())
		}
		fmt.Fprintln(log, "ended:", command.Wait())
		r.controlsSince.Store(0)
	}()
	return nil
}

func (r *Replica) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

func (r *Replica) end(signal syscall.Signal) error {
	if r.process == nil {
		return nil
	}
	if err := r.process.Signal(signal); err != nil {
		return fmt.Errorf("%s has ended by itself: %w", r, err)
	}
	select {
	case <-r.ended:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("%s does not end on %v", r, signal)
	}
}

func (r *Replica) Kill() error   { return r.end(syscall.SIGKILL) }
func (r *Replica) Drain() error  { return r.end(syscall.SIGTERM) }
func (r *Replica) Pause() error  { return r.process.Signal(syscall.SIGSTOP) }
func (r *Replica) Resume() error { return r.process.Signal(syscall.SIGCONT) }

type Member struct {
	cluster     *Cluster
	number, url string
}

func (m *Member) String() string { return "etcd-" + m.number }

func (m *Member) script(verb string) error {
	_, err := m.cluster.etcd(verb, m.number)
	return err
}

func (m *Member) signal(signal syscall.Signal) error {
	text, err := os.ReadFile(filepath.Join(m.cluster.Folder, "etcd", m.number+".pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	return syscall.Kill(pid, signal)
}

func (m *Member) Start() error  { return m.script("start") }
func (m *Member) Kill() error   { return m.script("stop") }
func (m *Member) Pause() error  { return m.signal(syscall.SIGSTOP) }
func (m *Member) Resume() error { return m.signal(syscall.SIGCONT) }
