package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func init() {
	// etcd reserves two segments on disk, and the default is 64 MB each.
	wal.SegmentSizeBytes = 8 << 20
}

// store is an etcd that only this user can reach: on a Unix socket, with no peer listener.
type store struct {
	etcd     *embed.Etcd
	endpoint string
	release  func()
}

func startStore(ctx context.Context, dir string, throwaway bool) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	socket, release, err := socketPath(dir)
	if err != nil {
		return nil, err
	}
	endpoint := url.URL{Scheme: "unix", Path: socket}
	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, "data")
	config.ListenPeerUrls = nil
	config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{endpoint}, []url.URL{endpoint}
	config.EnableGRPCGateway = false
	config.UnsafeNoFsync = throwaway
	// One member elects itself, and the tick is how long that takes.
	config.TickMs, config.ElectionMs = 10, 50
	// A short log is replayed quickly at the next start.
	config.SnapshotCount = 500
	config.SnapshotCatchUpEntries = 100
	config.MaxWalFiles = 2
	config.MaxSnapFiles = 2
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(
		zapcore.NewConsoleEncoder(zap.NewProductionEncoderConfig()), zapcore.Lock(os.Stderr), zap.DPanicLevel)))

	s := &store{endpoint: endpoint.String(), release: release}
	if s.etcd, err = embed.StartEtcd(config); err != nil {
		release()
		return nil, fmt.Errorf("opening the state in %s: %w", dir, err)
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
		s.compact(ctx)
		return s, nil
	case err = <-s.etcd.Err():
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.close()
	return nil, errors.Join(fmt.Errorf("the state in %s did not open", dir), err)
}

// compact drops old revisions, since a daemon may never live until the API server's own compaction.
func (s *store) compact(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client := v3client.New(s.etcd.Server)
	defer client.Close()
	if now, err := client.Get(ctx, "/", clientv3.WithCountOnly()); err == nil {
		_, _ = client.Compact(ctx, now.Header.Revision) // refused if nothing has changed
	}
}

func (s *store) close() {
	s.etcd.Close()
	s.release()
}

// socketPath stays within the 104 bytes of a socket's name, however long dir is.
func socketPath(dir string) (path string, release func(), err error) {
	if runtime.GOOS == "linux" {
		open, err := os.Open(dir)
		if err != nil {
			return "", nil, err
		}
		return fmt.Sprintf("/proc/self/fd/%d/socket", open.Fd()), func() { _ = open.Close() }, nil
	}
	short, err := os.MkdirTemp("/tmp", "belay-")
	return filepath.Join(short, "socket"), func() { _ = os.RemoveAll(short) }, err
}
