package interop

import (
	"errors"
	"strings"
	"testing"

	kcpdynamic "github.com/kcp-dev/client-go/dynamic"
	apisv1alpha1 "github.com/kcp-dev/kcp/sdk/apis/apis/v1alpha1"
	apis "github.com/kcp-dev/kcp/sdk/apis/apis/v1alpha2"
	tenancy "github.com/kcp-dev/kcp/sdk/apis/tenancy/v1alpha1"
	kcp "github.com/kcp-dev/kcp/sdk/client/clientset/versioned/cluster"
	"github.com/kcp-dev/logicalcluster/v3"
	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
)

var (
	named         = metav1.ObjectMeta{Name: "orders"}
	receiptLabels = map[string]string{"bakery.example.com/receipt": "true"}
	receiptClaim  = apis.PermissionClaim{GroupResource: apis.GroupResource{Resource: "configmaps"}, Verbs: []string{"*"}}
)

// market sets up providers and consumers with kcp's own clients, as an administrator.
type market struct {
	t       *testing.T
	base    *rest.Config
	parent  logicalcluster.Path
	kcp     kcp.ClusterInterface
	dynamic kcpdynamic.ClusterInterface
}

func newMarket(t *testing.T) *market {
	base := clusterConfig(t)
	host, parent, hasWorkspaces := strings.Cut(base.Host, "/clusters/")
	if !hasWorkspaces {
		t.Skip("Kubernetes itself has no workspaces")
	}
	base.Host = host
	return &market{t, base, logicalcluster.NewPath(parent), kcp.NewForConfigOrDie(base), kcpdynamic.NewForConfigOrDie(base)}
}

// newWorkspace returns the workspace's id.
func (m *market) newWorkspace(name string) logicalcluster.Path {
	wanted := &tenancy.Workspace{ObjectMeta: metav1.ObjectMeta{GenerateName: name + "-"}}
	made, err := m.kcp.Cluster(m.parent).TenancyV1alpha1().Workspaces().Create(m.t.Context(), wanted, metav1.CreateOptions{})
	must(m.t, err)
	return logicalcluster.NewPath(made.Spec.Cluster)
}

// newExport offers Orders from a new workspace, and claims ConfigMaps.
func (m *market) newExport(name string) logicalcluster.Path {
	cluster, ctx := m.newWorkspace(name), m.t.Context()
	definition := &apisv1alpha1.APIResourceSchema{
		ObjectMeta: metav1.ObjectMeta{Name: "v1." + orders.GroupResource().String()},
		Spec: apisv1alpha1.APIResourceSchemaSpec{
			Group: orders.Group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "orders", Singular: "order", Kind: "Order", ListKind: "OrderList"},
			Versions: []apisv1alpha1.APIResourceVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema:       runtime.RawExtension{Raw: []byte(`{"type":"object","x-kubernetes-preserve-unknown-fields":true}`)},
				Subresources: apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			}},
		},
	}
	_, err := m.kcp.Cluster(cluster).ApisV1alpha1().APIResourceSchemas().Create(ctx, definition, metav1.CreateOptions{})
	must(m.t, err)
	storage := apis.ResourceSchemaStorage{CRD: &apis.ResourceSchemaStorageCRD{}}
	export := &apis.APIExport{ObjectMeta: named, Spec: apis.APIExportSpec{
		Resources:        []apis.ResourceSchema{{Name: "orders", Group: orders.Group, Schema: definition.Name, Storage: storage}},
		PermissionClaims: []apis.PermissionClaim{receiptClaim},
	}}
	_, err = m.kcp.Cluster(cluster).ApisV1alpha2().APIExports().Create(ctx, export, metav1.CreateOptions{})
	must(m.t, err)
	return cluster
}

// newConsumer binds an export in a new workspace, and accepts its claim for receipts alone.
func (m *market) newConsumer(name string, provider logicalcluster.Path) logicalcluster.Path {
	cluster := m.newWorkspace(name)
	receipts := apis.PermissionClaimSelector{LabelSelector: metav1.LabelSelector{MatchLabels: receiptLabels}}
	binding := &apis.APIBinding{ObjectMeta: named, Spec: apis.APIBindingSpec{
		Reference: apis.BindingReference{Export: &apis.ExportBindingReference{Path: provider.String(), Name: named.Name}},
		PermissionClaims: []apis.AcceptablePermissionClaim{{
			ScopedPermissionClaim: apis.ScopedPermissionClaim{PermissionClaim: receiptClaim, Selector: receipts},
			State:                 apis.ClaimAccepted,
		}},
	}}
	bindings := m.kcp.Cluster(cluster).ApisV1alpha2().APIBindings()
	_, err := bindings.Create(m.t.Context(), binding, metav1.CreateOptions{})
	must(m.t, err)
	eventually(m.t, name+" is bound", func() error {
		binding, err := bindings.Get(m.t.Context(), named.Name, metav1.GetOptions{})
		return errors.Join(err, expect(binding.Status.Phase, apis.APIBindingPhaseBound))
	})
	return cluster
}

func (m *market) answerClaim(consumer logicalcluster.Path, state apis.AcceptablePermissionClaimState) {
	bindings := m.kcp.Cluster(consumer).ApisV1alpha2().APIBindings()
	must(m.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		binding, err := bindings.Get(m.t.Context(), named.Name, metav1.GetOptions{})
		must(m.t, err)
		binding.Spec.PermissionClaims[0].State = state
		_, err = bindings.Update(m.t.Context(), binding, metav1.UpdateOptions{})
		return err
	}))
}

func (m *market) order(consumer logicalcluster.Path, item string) {
	order := object(orders.GroupVersion().String(), "Order", "daily", "spec", map[string]any{"item": item})
	_, err := m.dynamic.Cluster(consumer).Resource(orders).Namespace("default").Create(m.t.Context(), order, metav1.CreateOptions{})
	must(m.t, err)
}

func (m *market) get(cluster logicalcluster.Path, resource schema.GroupVersionResource, name string) (*unstructured.Unstructured, error) {
	return m.dynamic.Cluster(cluster).Resource(resource).Namespace("default").Get(m.t.Context(), name, metav1.GetOptions{})
}

// providerConfig reaches the URL in the export's endpoint slice, as a service account that has no other right.
func (m *market) providerConfig(provider logicalcluster.Path) *rest.Config {
	config, ctx := rest.CopyConfig(m.base), m.t.Context()
	config.Host += provider.RequestPath()
	core := kubernetes.NewForConfigOrDie(config)
	_, roleErr := core.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{
		Verbs: []string{"*"}, APIGroups: []string{"apis.kcp.io"}, Resources: []string{"apiexports/content"}, ResourceNames: []string{named.Name},
	}}}, metav1.CreateOptions{})
	_, bindingErr := core.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: named.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: "default"}},
	}, metav1.CreateOptions{})
	request, err := core.CoreV1().ServiceAccounts("default").CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(m.t, errors.Join(roleErr, bindingErr, err))
	config.BearerToken = request.Status.Token
	eventually(m.t, "the export has a URL", func() error {
		slice, err := m.kcp.Cluster(provider).ApisV1alpha1().APIExportEndpointSlices().Get(ctx, named.Name, metav1.GetOptions{})
		for _, endpoint := range slice.Status.APIExportEndpoints {
			config.Host = endpoint.URL
		}
		return errors.Join(err, expect(len(slice.Status.APIExportEndpoints), 1))
	})
	return config
}
