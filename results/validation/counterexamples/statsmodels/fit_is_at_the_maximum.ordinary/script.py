import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['x'] = [float(c or 'nan') for c in file['x']]
d['h'] = [c or None for c in file['h']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['trt'] = pd.Categorical([c or None for c in file['trt']]).set_categories(['a', 'b'])

model = smf.mixedlm('y ~ 1 + trt + x', d, groups='g', re_formula='1 + x', vc_formula={'vc0': '0 + C(h)'})
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -87.37529347, from 50 rows
#   (Intercept): -3.359614, SE 0.4589743
#   trtb: -0.3173766, SE 0.5586624
#   x: 3.543588, SE 0.2371945
#   covariance of (Intercept), x in g: 0.2478843 -0.1429509 -0.1429509 0.1259106
#   covariance of (Intercept) in g:h: 0.326288
#   residual variance: 1.527367
