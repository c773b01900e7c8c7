"""A program, since SciPy reads SCIPY_ARRAY_API once, as it is imported."""

import numpy as np
import sklearn
from numpy.testing import assert_allclose
from scipy import cluster, fft, integrate, special, stats
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import MinMaxScaler

import tenferro as tn

from .consumers import OTHER, POINT, check

sklearn.set_config(array_api_dispatch=True)

check(lambda x, c: special.logsumexp(x, axis=1, b=c * c))
check(lambda x, c: special.softmax(x, axis=0))
check(lambda x, c: fft.irfft(fft.rfft(x) ** 2))
check(lambda x, c: integrate.trapezoid(x, c))
check(lambda x, c: stats.skew(x, axis=1))
check(lambda x, c: stats.zmap(x, c))
check(lambda x, c: cluster.vq.whiten(x))

with sklearn.config_context(assume_finite=True):
    check(lambda x, c: pairwise.rbf_kernel(x, c))
    check(lambda x, c: pairwise.cosine_similarity(x, c))
    check(lambda x, c: MinMaxScaler().fit(c).transform(x))
    check(lambda x, c: PCA(2, svd_solver="full").fit(c).transform(x))
check(lambda x, c: Ridge(solver="svd").fit(x, c[:, 0]).predict(c), compiles=False)

xp = tn.array_api.namespace(tn.CpuBackend(kernels="numpy").session())
points, labels = np.concatenate([POINT.T, OTHER.T]), np.arange(12) % 3
fitted = LinearDiscriminantAnalysis().fit(xp.asarray(points), xp.asarray(labels))
wanted = LinearDiscriminantAnalysis().fit(points, labels).predict_proba(points)
assert_allclose(fitted.predict_proba(xp.asarray(points)), wanted, 1e-9)

# This adds `reg_covar` by writing to a slice.
mixture = GaussianMixture(2, init_params="random", reg_covar=0.3, random_state=0)
wanted = mixture.fit(points).covariances_
assert_allclose(mixture.fit(xp.asarray(points)).covariances_, wanted, 1e-9)
