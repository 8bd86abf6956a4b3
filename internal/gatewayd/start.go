package gatewayd

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/hostprogram"
	"foundry/network/gateway"
)

// Argument is the hidden first argument that makes the binary call Main.
const Argument = "gateway"

// The descriptors that the gateway inherits. Its startupConfig comes on stdin.
const (
	lockDescriptor   = 3
	reportDescriptor = 4
)

// Settings is what a gateway allows. It holds no secret, and is stored.
type Settings = gateway.Settings

// Launch is what Start needs.
type Launch struct {
	// Dir is the sandbox's host-only folder. It must hold the CA of credentials.EnsureCA.
	Dir      string
	Settings Settings
	Secrets  credentials.Secrets
	// Args follow Argument on the gateway's command line.
	Args []string
	// Addresses may be left empty for those of a sandbox.
	Addresses gateway.Addresses
	// Rejoin is for the link to a remote gateway that is at work already. It needs no Secrets.
	Rejoin bool
}

// startupConfig goes to the gateway over a pipe.
type startupConfig struct {
	Version   int               `json:"version"`
	Dir       string            `json:"dir"`
	Settings  Settings          `json:"settings"`
	Addresses gateway.Addresses `json:"addresses"`
	Secrets   map[string]string `json:"secrets"`
	// Env holds the variables with secrets in them, which ps would show if they were inherited.
	Env    []string `json:"env"`
	Rejoin bool     `json:"rejoin,omitempty"`
}

// report comes back once: empty when the relay is ready.
type report struct {
	Error string `json:"error,omitempty"`
}

// Start runs the gateway, detached, and returns its pid once the relay is ready.
// The container needn't be up yet: the gateway tries for StartTimeout. If Start
// fails or ctx ends, the process is gone. If a gateway already runs, Start
// leaves it as it is, and waits for it as Ready does.
func Start(ctx context.Context, launch Launch) (pid int, err error) {
	if launch.Dir, err = filepath.Abs(launch.Dir); err != nil {
		return 0, err
	}
	child, err := spawn(ctx, launch)
	if err != nil {
		return 0, fault.New(fault.Gateway, "can't start the gateway: %w", err)
	}
	if child == nil {
		status, err := Ready(ctx, launch.Dir)
		if errors.Is(err, ErrNotRunning) {
			// That one was on its way out.
			return Start(ctx, launch)
		}
		return status.PID, err
	}
	reported := make(chan error, 1)
	go func() { reported <- child.await() }()
	select {
	case err = <-reported:
	case <-ctx.Done():
		return 0, errors.Join(context.Cause(ctx), child.kill())
	}
	if err != nil {
		failure := fault.New(fault.Gateway, "the gateway didn't start: %w", err).
			Hint("its log is %s", filepath.Join(launch.Dir, LogFile))
		return 0, errors.Join(failure, child.kill())
	}
	return child.process.Pid, nil
}

type child struct {
	process *os.Process
	config  startupConfig
	input   io.WriteCloser
	reports *os.File
	ended   chan struct{}
}

// spawn returns nil if a gateway already runs. If this process dies before the
// lock has its name, the child gets no startupConfig, and ends.
func spawn(ctx context.Context, launch Launch) (_ *child, err error) {
	folder, err := lockFolder(ctx, launch.Dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	if pid, err := lockHolder(launch.Dir); err != nil || pid != 0 {
		return nil, err
	}
	lock, err := os.CreateTemp(launch.Dir, lockFile)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, os.Remove(lock.Name()))
	}
	c, err := startProcess(launch, lock)
	if err != nil {
		return nil, errors.Join(err, os.Remove(lock.Name()))
	}
	if _, err = lock.WriteString(strconv.Itoa(c.process.Pid)); err == nil {
		err = os.Rename(lock.Name(), filepath.Join(launch.Dir, lockFile))
	}
	if err != nil {
		return nil, errors.Join(err, c.kill(), c.reports.Close(), os.Remove(lock.Name()))
	}
	return c, nil
}

func startProcess(launch Launch, lock *os.File) (_ *child, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Not the caller's own stderr, which whoever reads it would then wait on for ever.
	logFile, err := os.OpenFile(filepath.Join(launch.Dir, LogFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, logFile.Close()) }()
	reports, reporter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, reporter.Close()) }()

	c := &child{reports: reports, ended: make(chan struct{})}
	c.config = startupConfig{
		Version: controlVersion, Dir: launch.Dir, Settings: launch.Settings, Addresses: launch.Addresses,
		Secrets: reveal(launch.Secrets), Rejoin: launch.Rejoin,
	}
	environ, secret := splitEnvironment(hostEnviron(launch.Settings), credentials.Known(launch.Secrets, os.Getenv))
	c.config.Env = secret
	// The gateway outlives its starter's context.
	cmd := hostprogram.Command(context.Background(), environ, self, append([]string{Argument}, launch.Args...)...)
	cmd.Dir, cmd.Stderr, cmd.ExtraFiles = "/", logFile, []*os.File{lock, reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c.input, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, reports.Close())
	}
	c.process = cmd.Process
	go func() {
		defer close(c.ended)
		// How it ended is in its report or its log.
		_ = cmd.Wait()
	}()
	return c, nil
}

// splitEnvironment also fixes the paths that are relative to the caller's folder.
func splitEnvironment(environ []string, secrets credentials.Secrets) (plain, secret []string) {
	plain = []string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if value != "" && (name == "SSL_CERT_FILE" || name == "FOUNDRY_HOME") {
			if path, err := filepath.Abs(value); err == nil {
				entry = name + "=" + path
			}
		}
		hasLogin := slices.Contains(proxyVariables, name) && withoutLogin(value) != value
		if _, found := secrets.FoundIn(value); found || hasLogin {
			secret = append(secret, entry)
		} else {
			plain = append(plain, entry)
		}
	}
	return plain, secret
}

func (c *child) await() (err error) {
	defer func() { err = errors.Join(err, c.reports.Close()) }()
	sendErr := json.NewEncoder(c.input).Encode(c.config)
	var answer report
	if err := json.NewDecoder(c.reports).Decode(&answer); err != nil {
		return errors.Join(errors.New("it ended without a report"), sendErr)
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return nil
}

func (c *child) kill() error {
	if err := c.process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-c.ended
	return nil
}

func reveal(secrets credentials.Secrets) map[string]string {
	values := map[string]string{}
	for name, secret := range secrets {
		values[name] = secret.Reveal()
	}
	return values
}

func conceal(values map[string]string) credentials.Secrets {
	secrets := credentials.Secrets{}
	for name, value := range values {
		secrets[name] = credentials.NewSecret(value)
	}
	return secrets
}
