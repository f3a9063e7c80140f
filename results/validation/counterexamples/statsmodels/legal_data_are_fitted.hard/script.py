import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['h'] = [c or None for c in file['h']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['trt'] = pd.Categorical([c or None for c in file['trt']]).set_categories(['8', '9'])
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + trt + x', d, groups='g', re_formula='1', vc_formula={'vc0': '0 + C(h)'})
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -8.966141517, from 24 rows
#   (Intercept): -1.744318, SE 0.1038861
#   trt9: -0.1358798, SE 0.1759551
#   x: 0.211342, SE 0.05755359
#   covariance of (Intercept) in g: 0
#   covariance of (Intercept) in h:g: 0.05864009
#   residual variance: 0.07421813
