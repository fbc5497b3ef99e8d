//go:build modal

package cloudtest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// Modal stands in for that service, on the protocol definitions of its SDK.
type Modal struct {
	pb.UnimplementedModalClientServer
	Address string

	dir       string // a folder for each sandbox's files, and for each image's
	mu        sync.Mutex
	sandboxes map[string]*modalSandbox // by name and by id, which is also its task's
	commands  sync.Map                 // of *modalCommand
}

// modalRouter is the service that runs commands.
type modalRouter struct {
	pb.UnimplementedTaskCommandRouterServer
	modal *Modal
}

type modalSandbox struct {
	*Machine
	id         string
	definition *pb.Sandbox
}

type modalCommand struct {
	*Command
	stdout, stderr Log
}

const routerToken = "e30.e30.unsigned"

// NewModal starts a stand-in.
func NewModal(t *testing.T) *Modal {
	NeedMachines(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	m := &Modal{Address: listener.Addr().String(), dir: t.TempDir(), sandboxes: map[string]*modalSandbox{}}
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
		has := func(name, value string) bool {
			return slices.Contains(metadata.ValueFromIncomingContext(ctx, name), value)
		}
		if !has("x-modal-token-secret", Token) && !has("authorization", "Bearer "+routerToken) {
			return nil, status.Error(codes.Unauthenticated, "Token not found")
		}
		return serve(ctx, request)
	}))
	pb.RegisterModalClientServer(server, m)
	pb.RegisterTaskCommandRouterServer(server, modalRouter{modal: m})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		m.mu.Lock()
		for _, s := range m.sandboxes {
			s.Halt()
		}
		m.mu.Unlock()
		server.Stop()
	})
	return m
}

func (m *Modal) sandbox(key string) *modalSandbox {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sandboxes[key]
}

// Running tells whether a sandbox is costing money.
func (m *Modal) Running(name string) bool {
	s := m.sandbox(name)
	return s != nil && s.Ended.Err() == nil
}

// Definition is what was asked of a sandbox.
func (m *Modal) Definition(name string) *pb.Sandbox { return m.sandbox(name).definition }

// Expire ends a sandbox as its timeout would.
func (m *Modal) Expire(name string) { m.sandbox(name).Halt() }

var errNoSandbox = status.Error(codes.NotFound, "Sandbox not found")

func (*Modal) AuthTokenGet(context.Context, *pb.AuthTokenGetRequest) (*pb.AuthTokenGetResponse, error) {
	return pb.AuthTokenGetResponse_builder{Token: routerToken}.Build(), nil
}

func (*Modal) AppGetOrCreate(context.Context, *pb.AppGetOrCreateRequest) (*pb.AppGetOrCreateResponse, error) {
	return pb.AppGetOrCreateResponse_builder{AppId: "ap-1"}.Build(), nil
}

func (*Modal) EnvironmentGetOrCreate(context.Context, *pb.EnvironmentGetOrCreateRequest) (*pb.EnvironmentGetOrCreateResponse, error) {
	settings := pb.EnvironmentSettings_builder{ImageBuilderVersion: "2025.06"}.Build()
	return pb.EnvironmentGetOrCreateResponse_builder{Metadata: pb.EnvironmentMetadata_builder{Name: "main", Settings: settings}.Build()}.Build(), nil
}

// ImageGetOrCreate fails for an image with "missing" in its name.
func (m *Modal) ImageGetOrCreate(_ context.Context, r *pb.ImageGetOrCreateRequest) (*pb.ImageGetOrCreateResponse, error) {
	result := pb.GenericResult_builder{Status: pb.GenericResult_GENERIC_STATUS_SUCCESS}
	if strings.Contains(r.GetImage().GetDockerfileCommands()[0], "missing") {
		result.Status, result.Exception = pb.GenericResult_GENERIC_STATUS_FAILURE, "manifest unknown"
	}
	return pb.ImageGetOrCreateResponse_builder{ImageId: "im-base", Result: result.Build()}.Build(), os.MkdirAll(m.dir+"/im-base", 0o700)
}

func (m *Modal) ImageFromId(_ context.Context, r *pb.ImageFromIdRequest) (*pb.ImageFromIdResponse, error) {
	if _, err := os.Stat(filepath.Join(m.dir, r.GetImageId())); err != nil {
		return nil, status.Error(codes.NotFound, "Image not found")
	}
	return pb.ImageFromIdResponse_builder{ImageId: r.GetImageId()}.Build(), nil
}

func (m *Modal) SandboxCreateV2(_ context.Context, r *pb.SandboxCreateV2Request) (_ *pb.SandboxCreateV2Response, err error) {
	s := &modalSandbox{id: "sb-" + newID(), definition: r.GetDefinition()}
	if m.Running(s.definition.GetName()) {
		return nil, status.Error(codes.AlreadyExists, "A running sandbox has that name")
	}
	home := filepath.Join(m.dir, s.id)
	if err = os.CopyFS(home, os.DirFS(filepath.Join(m.dir, s.definition.GetImageId()))); err != nil {
		return nil, err
	} else if s.Machine, err = Boot(home); err != nil {
		return nil, err
	}
	first, err := s.Start(s.definition.GetEntrypointArgs(), nil, nil)
	if err != nil {
		s.Halt()
		return nil, err
	}
	go func() {
		<-first.Done
		s.Halt()
	}()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sandboxes[s.id], m.sandboxes[s.definition.GetName()] = s, s
	return pb.SandboxCreateV2Response_builder{SandboxId: s.id, TaskId: s.id}.Build(), nil
}

func (*Modal) SandboxGetFromName(context.Context, *pb.SandboxGetFromNameRequest) (*pb.SandboxGetFromNameResponse, error) {
	return nil, errNoSandbox
}

func (m *Modal) SandboxGetFromNameV2(_ context.Context, r *pb.SandboxGetFromNameRequest) (*pb.SandboxGetFromNameResponse, error) {
	if !m.Running(r.GetSandboxName()) {
		return nil, errNoSandbox
	}
	return pb.SandboxGetFromNameResponse_builder{SandboxId: m.sandbox(r.GetSandboxName()).id}.Build(), nil
}

func (m *Modal) SandboxGetTaskIdV2(_ context.Context, r *pb.SandboxGetTaskIdRequest) (*pb.SandboxGetTaskIdResponse, error) {
	return pb.SandboxGetTaskIdResponse_builder{TaskId: new(r.GetSandboxId())}.Build(), nil
}

func (m *Modal) SandboxGetCommandRouterAccess(context.Context, *pb.SandboxGetCommandRouterAccessRequest) (*pb.SandboxGetCommandRouterAccessResponse, error) {
	return pb.SandboxGetCommandRouterAccessResponse_builder{Jwt: routerToken, Url: "https://" + m.Address}.Build(), nil // the SDK drops TLS on localhost
}

func (m *Modal) SandboxTerminateV2(_ context.Context, r *pb.SandboxTerminateRequest) (*pb.SandboxTerminateResponse, error) {
	m.Expire(r.GetSandboxId())
	return &pb.SandboxTerminateResponse{}, nil
}

func (m *Modal) SandboxWaitV2(_ context.Context, r *pb.SandboxWaitRequest) (*pb.SandboxWaitResponse, error) {
	if m.Running(r.GetSandboxId()) {
		return &pb.SandboxWaitResponse{}, nil
	}
	return pb.SandboxWaitResponse_builder{Result: pb.GenericResult_builder{Status: pb.GenericResult_GENERIC_STATUS_TERMINATED}.Build()}.Build(), nil
}

// snapshot copies the workspace, which is all that the tests look for.
func (m *Modal) snapshot(id string) (image string, _ error) {
	image = "im-" + newID()
	return image, os.CopyFS(filepath.Join(m.dir, image, "workspace"), os.DirFS(filepath.Join(m.dir, id, "workspace")))
}

func (m *Modal) SandboxGetExitSnapshotV2(_ context.Context, r *pb.SandboxGetExitSnapshotRequest) (*pb.SandboxGetExitSnapshotResponse, error) {
	if !strings.Contains(m.Definition(r.GetSandboxId()).String(), "enable_exit_snapshot") {
		return nil, status.Error(codes.InvalidArgument, "Exit snapshots were not enabled")
	}
	image, err := m.snapshot(r.GetSandboxId())
	return pb.SandboxGetExitSnapshotResponse_builder{Success: pb.SandboxGetExitSnapshotResponse_Success_builder{ImageId: image}.Build()}.Build(), err
}

func (router modalRouter) TaskSnapshotFilesystem(_ context.Context, r *pb.TaskSnapshotFilesystemRequest) (*pb.TaskSnapshotFilesystemResponse, error) {
	image, err := router.modal.snapshot(r.GetTaskId())
	return pb.TaskSnapshotFilesystemResponse_builder{ImageId: image}.Build(), err
}

func (router modalRouter) TaskExecStart(_ context.Context, r *pb.TaskExecStartRequest) (_ *pb.TaskExecStartResponse, err error) {
	if !router.modal.Running(r.GetTaskId()) {
		return nil, errNoSandbox
	}
	c := &modalCommand{}
	if c.Command, err = router.modal.sandbox(r.GetTaskId()).Start(r.GetCommandArgs(), &c.stdout, &c.stderr); err == nil {
		router.modal.commands.Store(r.GetExecId(), c)
	}
	return &pb.TaskExecStartResponse{}, err
}

func (m *Modal) command(id string) *modalCommand {
	c, _ := m.commands.Load(id)
	return c.(*modalCommand)
}

func (router modalRouter) TaskExecStdinWrite(_ context.Context, r *pb.TaskExecStdinWriteRequest) (*pb.TaskExecStdinWriteResponse, error) {
	c := router.modal.command(r.GetExecId())
	if _, err := c.Feed(int(r.GetOffset()), r.GetData()); err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	} else if r.GetEof() {
		c.Stdin.Close()
	}
	return &pb.TaskExecStdinWriteResponse{}, nil
}

func (router modalRouter) TaskExecStdioRead(r *pb.TaskExecStdioReadRequest, stream grpc.ServerStreamingServer[pb.TaskExecStdioReadResponse]) (err error) {
	c := router.modal.command(r.GetExecId())
	log, skip := &c.stdout, int(r.GetOffset())
	if r.GetFileDescriptor() == pb.TaskExecStdioFileDescriptor_TASK_EXEC_STDIO_FILE_DESCRIPTOR_STDERR {
		log = &c.stderr
	}
	log.Follow(stream.Context(), c.Done, func(data []byte) bool {
		if skip < len(data) {
			err = stream.Send(pb.TaskExecStdioReadResponse_builder{Data: data[skip:]}.Build())
		}
		skip = max(0, skip-len(data))
		return err == nil
	})
	return err
}
