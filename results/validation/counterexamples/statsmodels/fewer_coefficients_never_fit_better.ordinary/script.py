import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['k'] = [c or None for c in file['k']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['u99', 'u98', 'u97', 'u96', 'u95'])
d['x'] = [float(c or 'nan') for c in file['x']]
d['noise'] = [float(c or 'nan') for c in file['noise']]

model = smf.mixedlm('y ~ 1 + f + x + noise', d, groups='_all', re_formula='0', vc_formula={'vc0': '0 + C(g)', 'vc1': '0 + C(k)'})
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -103.2598969, from 72 rows
#   (Intercept): 1.442804, SE 0.3278382
#   fu98: 1.162174, SE 0.3796932
#   fu97: 0.1261191, SE 0.3614987
#   fu96: 0.01345744, SE 0.3620261
#   fu95: -0.9410016, SE 0.3624155
#   x: -1.581252, SE 0.100028
#   noise: 0.1143821, SE 0.1496585
#   covariance of (Intercept) in g: 0.1182138
#   covariance of (Intercept) in k: 0.1540581
#   residual variance: 0.8626856
