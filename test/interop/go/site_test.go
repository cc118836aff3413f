package interop

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	applyapps "k8s.io/client-go/applyconfigurations/apps/v1"
	applycore "k8s.io/client-go/applyconfigurations/core/v1"
	applymeta "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	siteFinalizer = "operator.example.com/farewell"
	siteManager   = "site-operator"
)

var siteVersion = schema.GroupVersion{Group: "operator.example.com", Version: "v1"}

// Site is the kind in testdata/sites.yaml. Its operator keeps a ConfigMap and a Deployment for each one.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              SiteSpec   `json:"spec"`
	Status            SiteStatus `json:"status"`
}

type SiteSpec struct {
	Greeting string `json:"greeting"`
	Replicas int32  `json:"replicas,omitempty"`
}

type SiteStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	ServedBy           string `json:"servedBy,omitempty"`
}

type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Site `json:"items"`
}

func (s *Site) DeepCopyObject() runtime.Object {
	copied := *s
	s.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (l *SiteList) DeepCopyObject() runtime.Object {
	copied := &SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, site := range l.Items {
		copied.Items = append(copied.Items, *site.DeepCopyObject().(*Site))
	}
	return copied
}

type siteReconciler struct {
	client.Client
	identity string
	events   record.EventRecorder
}

func reconcileSites(manager ctrl.Manager, identity string) error {
	reconciler := &siteReconciler{manager.GetClient(), identity, manager.GetEventRecorderFor(siteManager)}
	return ctrl.NewControllerManagedBy(manager).
		For(&Site{}).Owns(&corev1.ConfigMap{}).Owns(&appsv1.Deployment{}).
		Complete(reconciler)
}

func (r *siteReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := r.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if site.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, site)
	}
	return ctrl.Result{}, r.converge(ctx, site)
}

func (r *siteReconciler) converge(ctx context.Context, site *Site) error {
	if controllerutil.AddFinalizer(site, siteFinalizer) {
		return r.Update(ctx, site)
	}
	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	if _, err := controllerutil.CreateOrUpdate(ctx, r, page, func() error {
		page.Data = map[string]string{"greeting": site.Spec.Greeting}
		return controllerutil.SetControllerReference(site, page, r.Scheme())
	}); err != nil {
		return err
	}
	if err := r.Apply(ctx, deploymentFor(site), client.FieldOwner(siteManager), client.ForceOwnership); err != nil {
		return err
	}
	site.Status = SiteStatus{ObservedGeneration: site.Generation, ServedBy: r.identity}
	return r.Status().Update(ctx, site)
}

func (r *siteReconciler) finalize(ctx context.Context, site *Site) error {
	if !controllerutil.RemoveFinalizer(site, siteFinalizer) {
		return nil
	}
	r.events.Event(site, corev1.EventTypeNormal, "Farewell", "the site is closing")
	return r.Update(ctx, site)
}

func deploymentFor(site *Site) *applyapps.DeploymentApplyConfiguration {
	labels := map[string]string{"site": site.Name}
	owner := applymeta.OwnerReference().WithAPIVersion(siteVersion.String()).WithKind("Site").
		WithName(site.Name).WithUID(site.UID).WithController(true).WithBlockOwnerDeletion(true)
	pod := applycore.PodSpec().WithContainers(applycore.Container().WithName("web").WithImage("web:1"))
	return applyapps.Deployment(site.Name, site.Namespace).WithOwnerReferences(owner).WithSpec(
		applyapps.DeploymentSpec().WithReplicas(site.Spec.Replicas).
			WithSelector(applymeta.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(applycore.PodTemplateSpec().WithLabels(labels).WithSpec(pod)))
}
