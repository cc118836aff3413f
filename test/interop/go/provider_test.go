package interop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	kcpcache "github.com/kcp-dev/apimachinery/v2/pkg/cache"
	kcpdynamic "github.com/kcp-dev/client-go/dynamic"
	kcp "github.com/kcp-dev/kcp/sdk/client/clientset/versioned/cluster"
	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

var (
	orders     = schema.GroupVersionResource{Group: "bakery.example.com", Version: "v1", Resource: "orders"}
	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
)

func TestAProviderServesItsThreeConsumersAndCannotSeeAFourth(t *testing.T) {
	m := newMarket(t)
	bakery, rival := m.newExport("bakery"), m.newExport("rival")
	consumers := []logicalcluster.Path{m.newConsumer("ann", bakery), m.newConsumer("bob", bakery)}
	stranger := m.newConsumer("dan", rival)
	m.order(consumers[0], "rye")
	m.order(stranger, "scone")

	config := m.providerConfig(bakery)
	p := startProvider(t, config)
	consumers = append(consumers, m.newConsumer("cat", bakery))
	m.order(consumers[1], "bun")
	m.order(consumers[2], "tart")
	for index, item := range []string{"rye", "bun", "tart"} {
		eventually(t, item+" is baked", func() error {
			order, orderErr := m.get(consumers[index], orders, "daily")
			receipt, receiptErr := m.get(consumers[index], configMaps, "daily")
			return errors.Join(orderErr, receiptErr,
				expect(text(order, "status", "phase"), "Baked"), expect(text(receipt, "data", "item"), item))
		})
	}
	bindings, err := kcp.NewForConfigOrDie(config).ApisV1alpha2().APIBindings().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var bound []string
	for _, binding := range bindings.Items {
		bound = append(bound, logicalcluster.From(&binding).String())
	}
	must(t, expect(fmt.Sprint(slices.Sorted(slices.Values(bound))), sortedKeys(consumers, "")))

	_, err = p.client.Cluster(stranger).Resource(orders).Namespace("default").Get(t.Context(), "daily", metav1.GetOptions{})
	must(t, expect(apierrors.ReasonForError(err), metav1.StatusReasonForbidden))
	untouched, err := m.get(stranger, orders, "daily")
	must(t, errors.Join(err, expect(text(untouched, "status", "phase"), ""), expect(len(p.orders.List()), 3)))

	seesReceiptsOf := func(clusters []logicalcluster.Path) {
		t.Helper()
		eventually(t, "the provider's cache follows the claims", func() error {
			keys := slices.Sorted(slices.Values(p.receipts.ListKeys()))
			return expect(fmt.Sprint(keys), sortedKeys(clusters, "|default/daily"))
		})
	}
	seesReceiptsOf(consumers)
	m.answerClaim(consumers[0], "Rejected")
	seesReceiptsOf(consumers[1:])
	m.answerClaim(consumers[0], "Accepted")
	seesReceiptsOf(consumers)
	must(t, expect(fmt.Sprint(slices.Sorted(slices.Values(p.lists.read()))), "[configmaps orders]"))
}

func sortedKeys(clusters []logicalcluster.Path, suffix string) string {
	var keys []string
	for _, cluster := range clusters {
		keys = append(keys, cluster.String()+suffix)
	}
	slices.Sort(keys)
	return fmt.Sprint(keys)
}

func text(object *unstructured.Unstructured, fields ...string) string {
	if object == nil {
		return ""
	}
	found, _, _ := unstructured.NestedString(object.Object, fields...)
	return found
}

// provider bakes the orders of all consumers, and leaves a receipt beside each.
type provider struct {
	client           kcpdynamic.ClusterInterface
	orders, receipts cache.Store
	lists            journal
}

func startProvider(t *testing.T, config *rest.Config) *provider {
	p := &provider{client: kcpdynamic.NewForConfigOrDie(config)}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	context.AfterFunc(t.Context(), queue.ShutDown)
	p.receipts = p.inform(t.Context(), configMaps, func(string) {})
	p.orders = p.inform(t.Context(), orders, queue.Add)
	go func() {
		for key, done := queue.Get(); !done; key, done = queue.Get() {
			if p.bake(t.Context(), key) != nil {
				queue.AddRateLimited(key)
			}
			queue.Done(key)
		}
	}()
	return p
}

// inform caches a resource of all consumers, by cluster, namespace and name.
func (p *provider) inform(ctx context.Context, resource schema.GroupVersionResource, changed func(string)) cache.Store {
	keyOf := kcpcache.DeletionHandlingMetaClusterNamespaceKeyFunc
	store, all := cache.NewStore(keyOf), p.client.Resource(resource)
	go cache.New(&cache.Config{
		Queue:      cache.NewDeltaFIFOWithOptions(cache.DeltaFIFOOptions{KeyFunction: keyOf, KnownObjects: store}),
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				p.lists.add(resource.Resource)
				return all.List(ctx, options)
			},
			WatchFuncWithContext: all.Watch,
		},
		Process: func(deltas any, _ bool) error {
			newest, apply := deltas.(cache.Deltas).Newest(), store.Update
			if newest.Type == cache.Deleted {
				apply = store.Delete
			}
			key, err := keyOf(newest.Object)
			defer changed(key)
			return errors.Join(err, apply(newest.Object))
		},
	}).RunWithContext(ctx)
	return store
}

func (p *provider) bake(ctx context.Context, key string) error {
	cached, exists, err := p.orders.GetByKey(key)
	if !exists {
		return err
	}
	order := cached.(*unstructured.Unstructured).DeepCopy()
	consumer, namespace := p.client.Cluster(logicalcluster.From(order).Path()), order.GetNamespace()
	receipt := object("v1", "ConfigMap", order.GetName(), "data", map[string]any{"item": text(order, "spec", "item")})
	receipt.SetLabels(receiptLabels)
	receipt.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(order, order.GroupVersionKind())})
	options := metav1.ApplyOptions{FieldManager: "bakery"}
	if _, err := consumer.Resource(configMaps).Namespace(namespace).Apply(ctx, order.GetName(), receipt, options); err != nil {
		return err
	}
	order.Object["status"] = map[string]any{"phase": "Baked"}
	_, err = consumer.Resource(orders).Namespace(namespace).UpdateStatus(ctx, order, metav1.UpdateOptions{})
	return err
}

func object(apiVersion, kind, name, field string, content map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}, field: content,
	}}
}
