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

# At the maximum: log-likelihood -108.185515, from 63 rows
#   (Intercept): -3.627953, SE 0.3374251
#   trtb: -0.08677321, SE 0.4392446
#   x: 3.573735, SE 0.2076558
#   covariance of (Intercept), x in g: 0.2232661 -0.1428822 -0.1428822 0.1277863
#   covariance of (Intercept) in g:h: 0.1900143
#   residual variance: 1.479771
