import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['k'] = [c or None for c in file['k']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['t'] = [float(c or 'nan') for c in file['t']]

model = smf.mixedlm('y ~ 1 + t', d, groups='_all', re_formula='0', vc_formula={'vc0': '0 + C(g)', 'vc1': '0 + C(k)'})
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -137.1991387, from 35 rows
#   (Intercept): 12.52212, SE 7.386625
#   t: 10.16855, SE 2.181759
#   covariance of (Intercept) in g: 15.40994
#   covariance of (Intercept) in k: 23.99516
#   residual variance: 165.239
