package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// postgres is an installation of PostgreSQL.
type postgres struct {
	bin, version string
	// account runs the server, which refuses to be root. It is nil for any other user.
	account *syscall.Credential
}

// findPostgres finds a directory that has the server's programs and the extra ones.
func findPostgres(ctx context.Context, extra ...string) (pg postgres, err error) {
	programs := append([]string{"initdb", "postgres"}, extra...)
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if dir, err := output(exec.CommandContext(ctx, "pg_config", "--bindir")); err == nil {
		dirs = append(dirs, dir)
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // fails only on a malformed pattern
	slices.Reverse(debian)                                  // the newest first
	dirs = append(dirs, debian...)
	found := slices.IndexFunc(dirs, func(dir string) bool { return hasPrograms(dir, programs) })
	if found < 0 {
		return pg, fmt.Errorf("no directory on PATH, from pg_config or under /usr/lib/postgresql has all of %q: "+
			"install PostgreSQL (postgresql in Debian, Homebrew and conda-forge)", programs)
	}
	pg.bin = dirs[found]
	if os.Geteuid() == 0 {
		if pg.account, err = lookUpAccount("postgres"); err != nil {
			return pg, fmt.Errorf("PostgreSQL does not run as root, so add a user postgres or run this as an ordinary user: %w", err)
		}
	}
	pg.version, err = output(pg.command(ctx, "postgres", "--version"))
	return pg, err
}

func hasPrograms(dir string, programs []string) bool {
	return filepath.IsAbs(dir) && !slices.ContainsFunc(programs, func(program string) bool {
		_, err := exec.LookPath(filepath.Join(dir, program))
		return err != nil
	})
}

func (pg postgres) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(pg.bin, program), args...)
	cmd.Dir = "/" // the account may have no way into the working directory
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: pg.account}
	return cmd
}

// start serves a new cluster in dir, and returns its URL. It has a larger cache
// than the default, and the default durability, which syncs every commit.
func (pg postgres) start(ctx context.Context, dir string) (*server, string, error) {
	if pg.account != nil {
		if err := os.Chown(dir, int(pg.account.Uid), int(pg.account.Gid)); err != nil {
			return nil, "", err
		}
	}
	// Killing either program would orphan its children: initdb is left to finish, and stop ends the server.
	lasting := context.WithoutCancel(ctx)
	data := filepath.Join(dir, "data")
	if _, err := output(pg.command(lasting, "initdb", "--auth=trust", "--username=postgres", data)); err != nil {
		return nil, "", err
	}
	port, err := freePort()
	if err != nil {
		return nil, "", err
	}
	url := "postgres://postgres@" + net.JoinHostPort(loopback, port) + "/postgres"
	cmd := pg.command(lasting, "postgres", "-D", data, "-h", loopback, "-p", port, "-c", "unix_socket_directories=", "-c", "shared_buffers=1GB")
	srv, err := serve(ctx, cmd, dir, func(ctx context.Context) error { return execSQL(ctx, url, "SELECT 1") })
	return srv, url, err
}

func execSQL(ctx context.Context, url, statements string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}
