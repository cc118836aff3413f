// Package envtest is an ordinary envtest suite, which knows nothing of insula. Run it with:
//
//	USE_EXISTING_CLUSTER=true insula exec -- go test .
package envtest

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func TestTimers(t *testing.T) {
	environment := startEnvironment(t)
	c, err := client.New(environment.Config, client.Options{})
	must(t, err)

	t.Run("a timer is defaulted, reconciled and collected", func(t *testing.T) {
		timer, alarm := &Timer{ObjectMeta: named("tea")}, &corev1.ConfigMap{}
		key := client.ObjectKeyFromObject(timer)
		must(t, c.Create(t.Context(), timer))
		if timer.Spec.Seconds != 60 {
			t.Fatalf("the webhook's default is missing: %+v", timer.Spec)
		}
		until(t, func() bool { return c.Get(t.Context(), key, timer) == nil && timer.Status.Armed })
		must(t, c.Get(t.Context(), key, alarm))
		must(t, c.Delete(t.Context(), timer))
		until(t, func() bool { return apierrors.IsNotFound(c.Get(t.Context(), key, alarm)) })
	})

	t.Run("another version is converted, also for the validator", func(t *testing.T) {
		timer, stored := &MinuteTimer{ObjectMeta: named("egg")}, &Timer{}
		timer.Spec.Minutes = 61
		if err := c.Create(t.Context(), timer); err == nil || !strings.Contains(err.Error(), "at most an hour") {
			t.Fatalf("expected the webhook's refusal, got %v", err)
		}
		timer.Spec.Minutes = 5
		must(t, c.Create(t.Context(), timer))
		must(t, c.Get(t.Context(), client.ObjectKeyFromObject(timer), stored))
		if stored.Spec.Seconds != 300 || timer.Spec.Minutes != 5 {
			t.Fatalf("got %+v and %+v", stored.Spec, timer.Spec)
		}
	})

	t.Run("envtest's own kubeconfig, which drops the URL's path, reaches the same objects", func(t *testing.T) {
		config, err := clientcmd.RESTConfigFromKubeConfig(environment.KubeConfig)
		must(t, err)
		other, err := client.New(config, client.Options{})
		must(t, err)
		note := &corev1.ConfigMap{ObjectMeta: named("note")}
		must(t, other.Create(t.Context(), note))
		must(t, c.Delete(t.Context(), note))
	})
}

// startEnvironment installs the definition and the webhooks, and runs the operator until the test ends.
func startEnvironment(t *testing.T) *envtest.Environment {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	addTimers(scheme.Scheme)
	environment := &envtest.Environment{
		CRDDirectoryPaths:     []string{"testdata/timers.yaml"},
		ErrorIfCRDPathMissing: true,
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"testdata/webhooks.yaml"}},
	}
	config, err := environment.Start()
	must(t, err)
	t.Cleanup(func() { must(t, environment.Stop()) })

	hooks := environment.WebhookInstallOptions
	server := webhook.NewServer(webhook.Options{
		Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir,
	})
	manager, err := ctrl.NewManager(config, ctrl.Options{WebhookServer: server, Metrics: metrics.Options{BindAddress: "0"}})
	must(t, err)
	must(t, setUpOperator(manager))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	until(t, func() bool { return server.StartedChecker()(nil) == nil })
	return environment
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name}
}

func until(t *testing.T, holds func() bool) {
	t.Helper()
	check := func(context.Context) (bool, error) { return holds(), nil }
	must(t, wait.PollUntilContextTimeout(t.Context(), 25*time.Millisecond, time.Minute, true, check))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
