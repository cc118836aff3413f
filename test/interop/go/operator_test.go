package interop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"
)

func TestAnOperatorRunsASiteFromCreationToCollection(t *testing.T) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	w := newWorld(t)
	first := w.startOperator("first")
	eventually(t, "the first operator leads", func() error { return expect(first.leads(), true) })
	second := w.startOperator("second")

	site := &Site{ObjectMeta: w.meta(), Spec: SiteSpec{Greeting: "hello"}}
	must(t, w.Create(t.Context(), site))
	w.settles("the site is served", "hello", SiteStatus{ObservedGeneration: 1, ServedBy: "first"})

	page, deployment := &corev1.ConfigMap{ObjectMeta: w.meta()}, &appsv1.Deployment{ObjectMeta: w.meta()}
	must(t, w.Delete(t.Context(), page))
	w.patch(deployment, `{"metadata":{"labels":{"team":"web"}},"spec":{"replicas":9}}`)
	w.settles("owned objects are repaired", "hello", SiteStatus{ObservedGeneration: 1, ServedBy: "first"})
	must(t, w.read(deployment))
	if deployment.Labels["team"] != "web" {
		t.Fatal("the operator's apply removed another manager's label")
	}
	w.staysQuiet(site, page, deployment)

	must(t, expect(second.leads(), false))
	first.stop()
	w.patch(site, `{"spec":{"greeting":"welcome"}}`)
	w.settles("the second operator takes over", "welcome", SiteStatus{ObservedGeneration: 2, ServedBy: "second"})

	second.stop()
	must(t, w.Delete(t.Context(), site))
	must(t, errors.Join(w.read(site), w.read(page)))
	if site.DeletionTimestamp == nil {
		t.Fatal("a site held by its finalizer is not marked as deleted")
	}
	w.startOperator("third")
	for _, object := range []client.Object{site, page, deployment} {
		eventually(t, fmt.Sprintf("the %T is gone", object), func() error {
			return expect(apierrors.ReasonForError(w.read(object)), metav1.StatusReasonNotFound)
		})
	}
	eventually(t, "the finalizer has left its event", func() error {
		events := &corev1.EventList{}
		about := client.MatchingFields{"involvedObject.uid": string(site.UID), "reason": "Farewell"}
		err := w.List(t.Context(), events, client.InNamespace(w.namespace), about)
		return errors.Join(err, expect(len(events.Items), 1))
	})
}

// world is a new namespace on a server that knows Sites.
type world struct {
	client.Client
	t         *testing.T
	namespace string
}

func newWorld(t *testing.T) *world {
	scheme := runtime.NewScheme()
	must(t, errors.Join(builtin.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	scheme.AddKnownTypes(siteVersion, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, siteVersion)
	direct, err := client.New(clusterConfig(t), client.Options{Scheme: scheme})
	must(t, err)

	manifest, err := os.ReadFile("testdata/sites.yaml")
	must(t, err)
	definition := &apiextensionsv1.CustomResourceDefinition{}
	must(t, yaml.UnmarshalStrict(manifest, definition))
	must(t, client.IgnoreAlreadyExists(direct.Create(t.Context(), definition)))
	eventually(t, "sites are served", func() error { return direct.List(t.Context(), &SiteList{}) })
	return &world{direct, t, newNamespace(t)}
}

// meta names the site, and each object that it owns.
func (w *world) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: "home"}
}

func (w *world) read(object client.Object) error {
	return w.Get(w.t.Context(), client.ObjectKey{Namespace: w.namespace, Name: w.meta().Name}, object)
}

func (w *world) patch(object client.Object, patch string) {
	w.t.Helper()
	must(w.t, w.Patch(w.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (w *world) settles(what, greeting string, status SiteStatus) {
	w.t.Helper()
	const replicasByDefault = 2
	eventually(w.t, what, func() error {
		site, page, deployment := &Site{}, &corev1.ConfigMap{}, &appsv1.Deployment{}
		if err := errors.Join(w.read(site), w.read(page), w.read(deployment)); err != nil {
			return err
		}
		return errors.Join(expect(site.Status, status), expect(page.Data["greeting"], greeting),
			expect(*deployment.Spec.Replicas, replicasByDefault))
	})
}

// staysQuiet catches a server that stores writes which change nothing: they would wake the operator for ever.
func (w *world) staysQuiet(objects ...client.Object) {
	w.t.Helper()
	versions := func() (all string) {
		for _, object := range objects {
			must(w.t, w.read(object))
			all += object.GetResourceVersion() + " "
		}
		return all
	}
	eventually(w.t, "the operator stops writing", func() error {
		before := versions()
		time.Sleep(500 * time.Millisecond)
		return expect(versions(), before)
	})
}

type operator struct {
	elected <-chan struct{}
	stop    func()
}

func (o operator) leads() bool {
	select {
	case <-o.elected:
		return true
	default:
		return false
	}
}

func (w *world) startOperator(identity string) operator {
	manager, err := ctrl.NewManager(clusterConfig(w.t), ctrl.Options{
		Scheme:                        w.Scheme(),
		Cache:                         cache.Options{DefaultNamespaces: map[string]cache.Config{w.namespace: {}}},
		Metrics:                       metrics.Options{BindAddress: "0"},
		Controller:                    config.Controller{SkipNameValidation: ptr.To(true)},
		LeaderElection:                true,
		LeaderElectionID:              siteManager,
		LeaderElectionNamespace:       w.namespace,
		LeaderElectionReleaseOnCancel: true,
		// A lease that outlasts the test's patience, so that only a real hand-over passes.
		LeaseDuration: ptr.To(2 * patience),
		RetryPeriod:   ptr.To(200 * time.Millisecond),
	})
	must(w.t, err)
	must(w.t, reconcileSites(manager, identity))

	ctx, cancel := context.WithCancel(w.t.Context())
	stopped := make(chan error)
	go func() { stopped <- manager.Start(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		must(w.t, <-stopped)
	})
	w.t.Cleanup(stop)
	return operator{manager.Elected(), stop}
}
